// The API reference, drawn from the OpenAPI document.

import { $, h } from "./dom.js";
import { randomId } from "./saved.js";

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
    (schema.anyOf ?? [schema]).map(
      ({ maxItems }) => maxItems && `at most ${maxItems.toLocaleString("en")} items `,
    ),
    prose(schema.description),
  );

function fieldsOf({ properties = {}, required = [] }) {
  return Object.entries(properties).flatMap(([name, schema]) =>
    field(name, schema, required.includes(name)),
  );
}

const secured = (await fetch("api/v1/server")).status === 401;
const quoted = (text) => `'${text.replaceAll("'", String.raw`'\''`)}'`;

function bodyOf({ requestBody }) {
  const schema = requestBody?.content["application/json"].schema;
  const own = schema?.anyOf?.[0] ?? schema;
  return own && { ...types[nameOf(own)], ...schema };
}

function command(route, caller) {
  const examples = (route.parameters ?? []).filter(({ schema }) => schema.examples);
  const query = examples.filter((one) => one.in === "query");
  const pairs = new URLSearchParams(query.map((one) => [one.name, one.schema.examples[0]]));
  if (caller.user && route.tags[0] !== "Operator") pairs.set("user_id", caller.user);
  const path = route.path.replace(
    "{id}",
    examples.find((one) => one.in === "path")?.schema.examples[0],
  );
  const url = new URL(`.${path}${pairs.size ? `?${pairs}` : ""}`, location.href).href;
  const body = bodyOf(route)?.examples[0];
  const isImplied = route.method === (body ? "post" : "get");
  return [
    `curl ${isImplied ? "" : `-X ${route.method.toUpperCase()} `}${quoted(url)}`,
    secured && '-H "Authorization: Bearer $MEMORY_PLUGINS_TOKEN"',
    caller.visitor && `-H 'X-Visitor-Id: ${caller.visitor}'`,
    body && `--json ${quoted(JSON.stringify(body))}`,
  ]
    .filter(Boolean)
    .join(" \\\n  ");
}

/** An example is a visitor of its own, and first stores what it needs, so it can be run by itself. */
function example(route) {
  const user = route.parameters?.find(({ name }) => name === "user_id");
  const visitor = user && !user.required && randomId();
  const caller = { visitor, user: user?.required && user.schema.examples[0] };
  const own = command(route, caller);
  const needs = { remember: /bees|profile|memory'|export/, add_turns: /ticket-52|order|sessions/ };
  const first = routes.filter((one) => one !== route && needs[one.operationId]?.test(own));
  return [...first.map((one) => command(one, caller)), own].join("\n");
}

function drawRoute(route) {
  const { method, path, description, parameters = [], responses } = route;
  const [{ schema, itemSchema }] = Object.values(responses[200].content);
  const body = bodyOf(route);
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
    h("h3", { class: "label" }, "Example"),
    h("pre", { tabindex: 0 }, example(route)),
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
