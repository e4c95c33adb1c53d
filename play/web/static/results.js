// A person's results over all their games, and their rating.

import { $, make, percent, word } from "./page.js";

let latest; // the results last asked for

const row = (key, value) => make("div", {}, make("dt", {}, word(key)), make("dd", {}, value));
const points = (share) => Intl.NumberFormat(document.documentElement.lang, { signDisplay: "exceptZero", maximumFractionDigits: 1 }).format(100 * share);

/** Open the dialog at once, and fill it as the answers come. `ask` takes the last part of a route. */
export async function showResults(name, ask) {
  const asked = (latest = ask("totals"));
  $("results-title").textContent = word("results_title", { name });
  $("results-note").textContent = word("rating_wait");
  for (const id of ["totals", "results-left-out", "results-error"]) $(id).replaceChildren();
  $("results").showModal();
  try {
    const { games, wins, even_share, half_glasses, hinted, left_out } = await asked;
    if (asked !== latest) return;
    if (left_out) $("results-left-out").textContent = word("results_left_out", { count: left_out });
    if (!games) return void ($("results-note").textContent = word("results_none"));
    $("totals").replaceChildren(
      row("results_games", games),
      row("results_wins", `${wins} (${percent(wins / games)})`),
      row("results_even", percent(even_share / games)),
      row("results_glasses", (half_glasses / 2 / games).toLocaleString(document.documentElement.lang, { maximumFractionDigits: 1 })),
      row("results_hinted", hinted),
    );
    const { gain, ci95, games: rated, unmodelled, baseline } = await ask("rating");
    if (asked !== latest) return;
    if (ci95) $("totals").append(row("rating", word("rating_figure", { gain: points(gain), low: points(ci95[0]), high: points(ci95[1]) })));
    $("results-note").textContent = word(ci95 ? "rating_meaning" : "rating_too_few", { games: rated, baseline });
    if (unmodelled?.length) $("results-note").append(" ", word("rating_stand_in", { names: unmodelled.join(", "), baseline }));
  } catch (error) {
    if (asked !== latest) return;
    $("results-note").textContent = "";
    $("results-error").textContent = error.message;
  }
}
