import { h } from "./dom.js";

/** A place to drop a file, which also opens the file chooser by click or keyboard. */
export function dropZone(title, take) {
  const hand = ([file]) => file && take(file);
  const input = h("input.unseen", { type: "file" });
  input.onchange = () => {
    hand(input.files);
    input.value = ""; // so that the same file can be chosen again, once it has been put right
  };
  const zone = h(
    "label.drop",
    input,
    h("strong", title),
    h("span.muted", "CSV, Excel, Parquet or JSON, just as it is"),
  );
  zone.ondragover = () => zone.classList.add("over");
  zone.ondragleave = () => zone.classList.remove("over");
  zone.ondrop = (event) => {
    zone.classList.remove("over");
    hand(event.dataTransfer.files);
  };
  return zone;
}
