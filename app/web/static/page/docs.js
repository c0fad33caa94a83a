// Shows /openapi.json for people.

import { codeBlock, grid } from "../view/code.js";
import { fill, h, themeButton } from "../view/dom.js";

const { paths, components } = await (await fetch("/openapi.json")).json();

function typeOf(schema = {}) {
  const name = schema.$ref?.split("/").pop();
  const choices = schema.anyOf ?? schema.oneOf;
  if (name) return h("a", { href: `#${name}` }, name);
  if (choices) return choices.map((choice, at) => [at > 0 && " | ", typeOf(choice)]);
  if (schema.enum || schema.const)
    return (schema.enum ?? [schema.const]).map((each) => `"${each}"`).join(" | ");
  if (schema.type === "array") return ["list of ", typeOf(schema.items)];
  return schema.format ?? schema.type ?? "any";
}

function field(name, schema, required, place) {
  const usual = schema.default != null && ` Default: ${JSON.stringify(schema.default)}`;
  return [
    h("code", name),
    typeOf(schema),
    [place && `In the ${place}. `, required && "Required. ", schema.description, usual],
  ];
}

const fieldTable = (rows) => rows.length > 0 && grid(["Name", "Type", "Notes"], rows);

function fields(schema) {
  if (!schema.properties) return h("p", typeOf(schema));
  const entries = Object.entries(schema.properties);
  return fieldTable(
    entries.map(([name, each]) => field(name, each, schema.required?.includes(name))),
  );
}

function operation(path, method, { description, parameters = [], requestBody, responses }) {
  const answer = ([status, { content = {} }]) =>
    h(
      "li",
      `${status} `,
      Object.entries(content).map(([type, { schema }]) => (schema ? typeOf(schema) : type)),
    );
  return h(
    "section",
    h("h3", h("span.method", method.toUpperCase()), path),
    h("p", description),
    fieldTable(parameters.map((each) => field(each.name, each.schema, each.required, each.in))),
    Object.entries(requestBody?.content ?? {}).map(([type, { schema }]) => [
      h("h4", `Body as ${type}`),
      fields(schema),
    ]),
    h("h4", "Answers"),
    h("ul", Object.entries(responses).map(answer)),
  );
}

const example = `curl ${location.origin}/tasks -H "Authorization: Bearer $TOKEN" \\
  --json '{"prompt": "Count the primes under a million"}'`;

fill(
  document.body,
  h(
    "main.markdown.reference",
    h("header", h("h1", "openmanus API"), themeButton()),
    h(
      "p",
      "Send the token of the printed link with each request. For programs: ",
      h("a", { href: "/openapi.json" }, "openapi.json"),
      ".",
    ),
    codeBlock(example, "bash"),
    h("h2", "Routes"),
    Object.entries(paths).map(([path, methods]) =>
      Object.entries(methods).map((each) => operation(path, ...each)),
    ),
    h("h2", "Types"),
    Object.entries(components.schemas).map(([id, schema]) =>
      h("section", h("h3", { id }, id), h("p", schema.description), fields(schema)),
    ),
  ),
);
