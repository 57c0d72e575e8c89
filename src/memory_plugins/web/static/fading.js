// The chart of how each kind of memory fades. The curves come from the server's policy.

import { $, h, svg } from "./dom.js";
import { plural } from "./wording.js";

const PLOT = { left: 24, right: 374, top: 6, bottom: 86 };

$("fading").open = innerHeight >= 960 && innerWidth > 900;

export function drawFading(fading) {
  const curves = Object.entries(fading);
  const span = curves[0][1].length - 1;
  const x = (day) => PLOT.left + ((PLOT.right - PLOT.left) * day) / span;
  const y = (importance) => PLOT.bottom - (PLOT.bottom - PLOT.top) * importance;
  const cursor = svg("g");

  $("chart").replaceChildren(
    ...[0, 0.5, 1].flatMap((level) => [
      svg("line", { x1: x(0), x2: x(span), y1: y(level), y2: y(level) }),
      svg("text", { x: x(0) - 7, y: y(level) + 3, "text-anchor": "end" }, level),
    ]),
    ...[
      [0, "start"],
      [span / 3, "middle"],
      [(2 * span) / 3, "middle"],
      [span, "end"],
    ].map(([day, anchor]) =>
      svg("text", { x: x(day), y: 101, "text-anchor": anchor }, day ? `${day} days` : "new"),
    ),
    ...curves.map(([kind, curve]) =>
      svg("polyline", {
        class: kind,
        points: curve.map((value, day) => [x(day), y(value)]).join(" "),
      }),
    ),
    cursor,
  );

  function moveCursor() {
    const day = $("ahead").valueAsNumber;
    $("ahead-value").value = $("ahead").ariaValueText = day ? `In ${plural(day, "day")}` : "Today";
    cursor.replaceChildren(
      svg("line", { class: "cursor", x1: x(day), x2: x(day), y1: y(0), y2: y(1) }),
      ...curves.map(([kind, curve]) =>
        svg("circle", { class: kind, cx: x(day), cy: y(curve[day]), r: 3.5 }),
      ),
    );
    $("legend").replaceChildren(
      ...curves.map(([kind, curve]) =>
        h("li", { class: kind }, `${kind} `, h("b", {}, curve[day].toFixed(2))),
      ),
    );
  }

  $("ahead").max = span;
  $("ahead").oninput = moveCursor;
  moveCursor();
}
