// `embed.html`: one element that fills a frame. The query gives its attributes, and the fragment a link.

import "./define.ts";

const ATTRIBUTES = "src language passes off kernel fast-math fixed-launch checked view output step theme readonly";

const element = document.createElement("kerf-playground");
for (const [name, value] of new URLSearchParams(location.search)) {
  if (ATTRIBUTES.split(" ").includes(name)) element.setAttribute(name, value);
}
if (location.hash) element.setAttribute("link", location.hash);
element.setAttribute("height", "100vh");
document.body.append(element);
