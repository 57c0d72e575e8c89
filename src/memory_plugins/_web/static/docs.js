// The API reference, drawn from the OpenAPI document.

import { $, h } from "./dom.js";

const spec = await (await fetch("api/v1/openapi.json")).json();
const types = spec.components.schemas;
const nameOf = (schema) => schema.$ref.split("/").at(-1);
const prose = (text = "") =>
  text
    .split("\n\n")[0]
    .split("`")
    .map((part, place) => (place % 2 ? h("code", {}, part) : part));

function typeOf(schema) {
  const either = (choices) => choices.flatMap((choice) => [" | ", ...choice]).slice(1);
  if (schema.$ref) {
    const onclick = () => ($(nameOf(schema)).open = true);
    return [h("a", { href: `#${nameOf(schema)}`, onclick }, nameOf(schema))];
  }
  if (schema.anyOf) return either(schema.anyOf.map(typeOf));
  if (schema.enum || schema.const)
    return either((schema.enum ?? [schema.const]).map((v) => [`"${v}"`]));
  if (schema.items) return ["[", ...typeOf(schema.items), "]"];
  if (schema.additionalProperties instanceof Object) {
    return ["{key: ", ...typeOf(schema.additionalProperties), "}"];
  }
  return [schema.format ?? schema.type ?? "any"];
}

const row = (name, schema, ...notes) => [
  h("dt", {}, name),
  h("dd", {}, h("code", {}, typeOf(schema)), h("span", { class: "meta" }, ...notes)),
];

const field = (name, schema, required) =>
  row(
    name,
    schema,
    required ? "required " : "default" in schema && `default ${JSON.stringify(schema.default)} `,
    prose(schema.description),
  );

function fieldsOf({ properties = {}, required = [] }) {
  return Object.entries(properties).flatMap(([name, schema]) =>
    field(name, schema, required.includes(name)),
  );
}

function drawRoute({ method, path, description, parameters = [], requestBody, responses }) {
  const [{ schema, itemSchema }] = Object.values(responses[200].content);
  const body = requestBody && types[nameOf(requestBody.content["application/json"].schema)];
  const given = parameters.flatMap((one) => field(one.name, one.schema, one.required));
  const section = (title, rows) =>
    rows?.length ? [h("h3", { class: "label" }, title), h("dl", {}, rows)] : [];
  return h(
    "details",
    {},
    h(
      "summary",
      {},
      h("b", { class: `method ${method}` }, method),
      h("code", {}, path),
      h("span", {}, prose(description)),
    ),
    section("Parameters", given),
    section("Body", body && fieldsOf(body)),
    section("Returns", row(itemSchema ? "Each line" : "JSON", itemSchema ?? schema)),
  );
}

const routes = Object.entries(spec.paths).flatMap(([path, methods]) =>
  Object.entries(methods).map(([method, route]) => ({ method, path, ...route })),
);

for (const [tag, group] of Map.groupBy(routes, (route) => route.tags[0])) {
  $("reference").append(h("h2", {}, tag), ...group.map(drawRoute));
}
$("reference").append(
  h("h2", {}, "Types"),
  ...Object.entries(types).map(([id, type]) =>
    h(
      "details",
      { id },
      h("summary", {}, h("code", {}, id), h("span", {}, prose(type.description))),
      h("dl", {}, fieldsOf(type)),
    ),
  ),
);
