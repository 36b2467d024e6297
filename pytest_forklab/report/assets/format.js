// Numbers and values as people read them.

const formats = new Map();

function formatted(value, options) {
  const key = JSON.stringify(options);
  if (!formats.has(key)) formats.set(key, new Intl.NumberFormat("en-US", options));
  return formats.get(key).format(value).replace("-", "−");
}

const number = (value) =>
  formatted(value, Math.abs(value) < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 });
const exact = (value) => formatted(value, { maximumSignificantDigits: 12 });
const signed = (value) =>
  formatted(value, { minimumFractionDigits: 1, maximumFractionDigits: 1, signDisplay: "exceptZero" });
const dollars = (value) => formatted(value, { minimumFractionDigits: 4, maximumFractionDigits: 4 });
const percent = (value) => `${value}%`;
const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
const words = (name) => String(name).replaceAll("_", " ");
const time = (iso) => `${iso.slice(0, 16).replace("T", " ")} UTC`;
const sum = (values) => values.reduce((total, value) => total + value, 0);
const distinct = (values) => [...new Set(values)];

function text(value) {
  if (value == null) return "–";
  if (typeof value === "boolean") return value ? "yes" : "no";
  return typeof value === "object" ? JSON.stringify(value) : String(value);
}

function grouped(items, key) {
  const groups = new Map();
  for (const item of items) {
    const name = key(item);
    if (groups.has(name)) groups.get(name).push(item);
    else groups.set(name, [item]);
  }
  return groups;
}

/** The least and the greatest of `values`, widened a little, and a function from a value to its place in percent. */
function scale(values, margin = 0.08) {
  const [least, most] = [values.reduce((a, b) => Math.min(a, b)), values.reduce((a, b) => Math.max(a, b))];
  const room = (most - least || Math.abs(most) || 1) * margin;
  const [low, high] = [least - room, most + room];
  return { low, high, place: (value) => (100 * (Math.min(high, Math.max(low, value)) - low)) / (high - low) };
}
