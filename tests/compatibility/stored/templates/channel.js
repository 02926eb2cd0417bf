// Conveniences only: the page works without them.
const install = document.getElementById("install");
const folder = new URL(".", location.href).href.slice(0, -1);
for (const code of install?.querySelectorAll("pre code") ?? []) {
  code.textContent = code.textContent.replaceAll(`"${install.dataset.placeholder}/`, () => `"${folder}/`)
    .replaceAll(`@ ${install.dataset.placeholder}/`, () => `@ ${folder}/`);
  const button = Object.assign(document.createElement("button"), { textContent: "Copy" });
  button.onclick = async () => {
    getSelection().selectAllChildren(code);
    // A page that is served over plain http has no navigator.clipboard.
    await (navigator.clipboard?.writeText(code.textContent) ?? document.execCommand("copy"));
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy"), 1500);
  };
  code.parentElement.after(button);
}

const filter = document.getElementById("filter");
if (filter) {
  filter.hidden = false;
  filter.oninput = () => {
    const words = filter.value.toLowerCase().split(" ");
    for (const row of document.querySelectorAll("tbody tr")) {
      const text = row.textContent.toLowerCase();
      row.hidden = !words.every((word) => text.includes(word));
    }
  };
}
