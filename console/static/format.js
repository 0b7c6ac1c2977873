// Times, money and names, as the console writes them.

const CLOCK = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" });
const DAY = new Intl.DateTimeFormat("en-GB", { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit" });
const COMPACT = new Intl.NumberFormat("en", { notation: "compact" });

export const now = () => Date.now() / 1000;
export const clock = (time) => CLOCK.format(time * 1000);
export const day = (time) => DAY.format(time * 1000);
export const dollars = (amount) => `$${amount.toFixed(amount && amount < 0.01 ? 4 : 2)}`;
export const short = (commit) => commit.slice(0, 8);
export const count = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;
export const tokens = (number) => `${COMPACT.format(number)} tokens`;
export const capital = (word) => word[0].toUpperCase() + word.slice(1);
export const firstLine = (text) => text.trimStart().split("\n", 1)[0];
export const lastPart = (path) => path.split("/").at(-1) || "/";

export function duration(seconds) {
  if (seconds < 60) return `${Math.max(seconds, 0).toFixed(1)}s`;
  const minutes = Math.floor(seconds / 60);
  if (minutes < 60) return `${minutes}m ${Math.floor(seconds % 60)}s`;
  return `${Math.floor(minutes / 60)}h ${minutes % 60}m`;
}

/** An unknown price is never shown as zero. */
export function cost({ unpriced_turns: unpriced, usd }) {
  if (!unpriced) return dollars(usd);
  return usd ? `at least ${dollars(usd)}` : "unknown";
}
