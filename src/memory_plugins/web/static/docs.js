// Swagger UI. Its examples run as this browser's visitor, so they share the chat page's memory.

import { savedId } from "./saved.js";

SwaggerUIBundle({
  url: "api/v1/openapi.json",
  dom_id: "#reference",
  deepLinking: true,
  requestInterceptor(request) {
    request.headers["X-Visitor-Id"] ??= savedId("visitor");
    return request;
  },
});
