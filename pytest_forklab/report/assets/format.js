// Numbers and values as people read them.

const formats = new Map();

function formatted(value, options) {
  const key = JSON.stringify(options);
  if (!formats.has(key)) formats.set(key, new Intl.NumberFormat("en-US", options));
  return formats.get(key).format(value).replace("-", "−");
}

const number = (value) =>
  formatted(value, Math.abs(value) < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 });
const fixed = (value, digits, options) =>
  formatted(value, { minimumFractionDigits: digits, maximumFractionDigits: digits, ...options });
// A view may pass this to map(), which gives it an index and a list too.
const signed = (value, digits = 1, list) => fixed(value, list ? 1 : digits, { signDisplay: "exceptZero" });
/** By the same rule as `usd` in Python, so that an amount reads the same everywhere. */
function dollars(value) {
  const digits = value > 0 && value < 0.1 ? Math.max(4, 1 - Math.floor(Math.log10(value))) : 2;
  return fixed(Number(Number(value.toFixed(8)).toFixed(digits)), digits); // Intl would round 0.00105 the other way.
}
const percent = (value) => `${value}%`;
const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
const words = (name) => String(name).replaceAll("_", " ");
const time = (iso) => `${iso.slice(0, 16).replace("T", " ")} UTC`;
const sum = (values) => values.reduce((total, value) => total + value, 0);
const distinct = (values) => [...new Set(values)];

/** The fewest decimals, from `least` on, at which those of `values` that differ also look different. */
function apart(values, least = 1) {
  const different = (digits) => new Set(values.map((value) => fixed(value, digits, { signDisplay: "negative" }))).size;
  let digits = least;
  while (digits < 10 && different(digits) < different(10)) digits++;
  return digits;
}

/** The first `length` characters of `source` as people count them, so that no emoji is cut in half. */
function shortened(source, length) {
  if (source.length <= length) return source;
  const characters = Array.from(new Intl.Segmenter().segment(source.slice(0, 20 * length)), (one) => one.segment);
  return characters.length > length ? `${characters.slice(0, length).join("")}…` : source;
}

/** Any value as text. A whole number stays as it is, since it may be a year or an id, and a fraction is cut short. */
function text(value) {
  if (value == null) return "–";
  if (typeof value === "number" && String(value).length > 10 && !Number.isInteger(value))
    return String(Number(Math.abs(value) < 1e4 ? value.toPrecision(6) : value.toFixed(2)));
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
