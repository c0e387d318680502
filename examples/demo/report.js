// Prints the largest kinds of file in sizes.json as a Markdown list.
const sizes = JSON.parse(require("node:fs").readFileSync("sizes.json", "utf8"));
const largest = Object.entries(sizes).sort((a, b) => b[1] - a[1]);
for (const [kind, lines] of largest.slice(0, Number(process.argv[2] ?? 3))) {
  console.log(`- ${kind}: ${lines} lines`);
}
