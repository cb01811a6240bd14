const [filter, problems, shown] = ["filter", "problems", "shown"].map((id) => document.getElementById(id));
const rows = [...document.querySelectorAll(".row")];

function applyFilter() {
  const words = filter.value.toLowerCase().split(/\s+/);
  for (const row of rows) {
    const text = row.querySelector("summary").textContent.toLowerCase();
    const isFine = problems.checked && row.dataset.tone === "good";
    row.hidden = isFine || !words.every((word) => text.includes(word));
  }
  shown.textContent = `${rows.filter((row) => !row.hidden).length} of ${rows.length}`;
}

filter.addEventListener("input", applyFilter);
problems.addEventListener("change", applyFilter);
document.addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== filter) {
    event.preventDefault();
    filter.focus();
  }
});
applyFilter();
