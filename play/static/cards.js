// The Spanish deck in SVG. A card is 100 by 154, and an emblem is drawn round the origin within 50 by 50.

export const NAME_SUIT = 48, DRAW = 52, ULTIMA = 53, SILENT = 55, CALL_OUT = 56; // actions that are no card
export const SUITS = ["oros", "copas", "espadas", "bastos"];
export const suitOf = (card) => Math.floor(card / 12);
export const rankOf = (card) => (card % 12) + 1;

const FIGURES = { 10: "Sota", 11: "Caballo", 12: "Rey" };

const INK = "#33261c", PAPER = "#fffaf0", GOLD = "#f2b72c", SKIN = "#f6cfa6", RED = "#c22f35";
const COLOURS = ["#9a6400", "#b3232b", "#1d5ba6", "#26712f"];
const CLOTH = ["#e39c16", RED, "#2f74c4", "#3c9146"];

const path = (d, fill = "none", more = "") => `<path d="${d}" fill="${fill}" ${more}/>`;
const circle = (x, y, r, fill, more = "") => `<circle cx="${x}" cy="${y}" r="${r}" fill="${fill}" ${more}/>`;
const placed = (shape, x, y, scale, turn = 0) =>
  `<g transform="translate(${x} ${y}) rotate(${turn}) scale(${scale})">${shape}</g>`;
const text = (words, x, y, size, fill, more = "") =>
  `<text x="${x}" y="${y}" font-size="${size}" fill="${fill}" stroke="none" text-anchor="middle"
    font-family="Georgia, 'DejaVu Serif', serif" font-weight="bold" ${more}>${words}</text>`;

const EMBLEMS = [
  circle(0, 0, 22, GOLD) + circle(0, 0, 16.5, "#fbd868", 'stroke="#9a6400"') +
    path("M0-13 3-6 9-9 6-3 13 0 6 3 9 9 3 6 0 13-3 6-9 9-6 3-13 0-6-3-9-9-3-6Z", "#d9830f", 'stroke="none"') +
    circle(0, 0, 3, "#fbd868", 'stroke="none"'),
  path("M-3 4H3V15Q5 19 13 21V24H-13V21Q-5 19-3 15Z", GOLD) + circle(0, 10, 4.5, RED) +
    path("M-18-20H18Q18 3 0 6Q-18 3-18-20Z", RED) + path("M-19-24H19V-18H-19Z", GOLD) +
    path("M-12-13Q-11-4-5-1", "none", 'stroke="#ffd9d0" stroke-width="2.5"'),
  path("M0-29 5.5-20V11H-5.5V-20Z", "#86b8ec") + path("M0-23V11", "none", 'stroke="#1d5ba6"') +
    path("M-2.5 14H2.5V24H-2.5Z", "#1d5ba6") + path("M-14 8Q0 13 14 8V13Q0 18-14 13Z", GOLD) +
    circle(0, 25.5, 3.6, GOLD),
  path("M5 2Q9-9 19-8Q18 3 5 2ZM-4 12Q-7 2-16 3Q-15 13-4 12Z", "#4a9c45") +
    path("M-4 28Q-2 14-5 0L-7-9-11-13-8-16Q-11-29 0-29Q12-28 9-14Q4 6 3 20L4 28Z", "#a9703a") +
    path("M-2-22Q-3-14-1-8M3-17V-12M1-2 0 8", "none", 'stroke="#5e3a18"') + path("M-4 20H4V24H-4Z", "#4a9c45"),
];

// Where the pips of each number stand, and how large they are.
const grid = (columns, rows) => rows.flatMap((y) => columns.map((x) => [x, y]));
const PIPS = {
  1: [1.45, [[50, 80]]],
  2: [0.9, grid([50], [51, 106])],
  3: [0.7, [[63, 42], [50, 78], [37, 114]]],
  4: [0.66, grid([32, 68], [57, 103])],
  5: [0.56, [...grid([30, 70], [52, 108]), [50, 80]]],
  6: [0.52, grid([33, 67], [48, 79, 110])],
  7: [0.46, [...grid([28, 72], [49, 79, 109]), [50, 64]]],
  8: [0.46, [...grid([28, 72], [49, 79, 109]), ...grid([50], [64, 94])]],
  9: [0.44, grid([26, 50, 74], [49, 79, 109])],
};

const face = (x, y, r) =>
  circle(x, y, r, SKIN) + [-1, 1].map((side) => circle(x + side * r * 0.36, y - 0.5, 1, INK, 'stroke="none"')).join("");

const FIGURE_ART = {
  10: (cloth) =>
    path("M39 98H46L45 122H35L39 118ZM50 98H57V118L61 122H51Z", "#f4ead2") +
    path("M38 60H58L57 79 63 100H33L39 79Z", cloth) + path("M39 78H57V83H39Z", GOLD) +
    path("M38 61 28 78 37 84 39 80 35 77 41 69ZM58 61 72 71 69 76 56 70Z", cloth) + face(48, 50, 9) +
    path("M45 54Q48 56 51 54") + path("M53 41Q58 27 68 29Q64 39 53 41Z", PAPER) +
    path("M36 46Q36 36 49 37Q60 37 60 45Q48 42 36 46Z", cloth),
  11: (cloth) =>
    path("M76 86Q88 88 85 110Q80 102 77 94Z", INK) +
    path(
      "M27 58 30 50 33 58Q42 66 45 82H70Q80 84 78 98L76 122H70L69 104H44L42 122H36L35 103 26 102 24 112 19 111 " +
        "20 96 30 93 28 76 17 82 12 76Z",
      "#c08a55",
    ) +
    path("M33 58Q45 62 48 82H43Q40 68 33 58Z", INK) + circle(24, 68, 1.3, INK, 'stroke="none"') +
    path("M47 82H68V96H47Z", GOLD) + path("M51 58H63L64 84 58 90V103H50L52 88Z", cloth) + path("M53 68 19 78") +
    path("M62 59 75 63 73 68 61 66Z", cloth) + face(57, 50, 7.5) + path("M46 45H68L63 42 62 36H52L51 42Z", cloth),
  12: (cloth) =>
    path("M34 62H60L72 122H22Z", cloth) + path("M42 66H52L55 122H39Z", PAPER) + path("M22 116H72V123H22Z", GOLD) +
    [84, 96, 108].map((y) => circle(47, y, 1.5, INK, 'stroke="none"')).join("") +
    path("M59 64 74 74 70 81 57 75Z", cloth) + path("M31 62Q47 54 63 62Q60 73 47 73Q34 73 31 62Z", PAPER) +
    face(47, 50, 10) + path("M37 52Q47 58 57 52Q56 68 47 71Q38 68 37 52Z", "#ddd6c8") +
    path("M36 44 33 27 41 35 47 24 53 35 61 27 58 44Z", GOLD) + circle(47, 39, 2, RED),
};
const HELD = { 10: [77, 58], 11: [80, 48], 12: [78, 61] };

// As on a real Spanish card, the breaks in the frame tell the suit: none for oros, up to three for bastos.
function frame(suit) {
  const gaps = Array.from({ length: suit }, (_, gap) => 50 + (gap - (suit - 1) / 2) * 16);
  const edge = (y) => `M6 ${y}${gaps.map((x) => `H${x - 3.5}M${x + 3.5} ${y}`).join("")}H94`;
  return path(`M6 6V148M94 6V148${edge(6)}${edge(148)}`, "none", `stroke="${COLOURS[suit]}"`);
}

const svg = (box, content) =>
  `<svg viewBox="${box}" aria-hidden="true" stroke="${INK}" stroke-width="1.3" stroke-linejoin="round"
    stroke-linecap="round">${content}</svg>`;
const sheet = (content) =>
  svg("0 0 100 154", `<rect x=".5" y=".5" width="99" height="153" rx="8" fill="${PAPER}" stroke="#a79b86"/>${content}`);

export function cardFace(card) {
  const suit = suitOf(card), rank = rankOf(card), emblem = EMBLEMS[suit], colour = COLOURS[suit];
  const picture = FIGURES[rank]
    ? placed(FIGURE_ART[rank](CLOTH[suit]) + placed(emblem, ...HELD[rank], 0.62), 1, 9, 0.96)
    : PIPS[rank][1].map(([x, y]) => placed(emblem, x, y, PIPS[rank][0])).join("");
  const foot = FIGURES[rank]
    ? text(FIGURES[rank].toUpperCase(), 50, 142, 14, colour)
    : text({ 2: "+2", 7: "⇄" }[rank] ?? rank, rank === 2 ? 76 : 81, 143, 20, colour);
  return sheet(frame(suit) + picture + text(rank, rank > 9 ? 23 : 17, 27, 22, colour) + foot);
}

export function cardBack() {
  const diamonds = grid([26, 50, 74], [26, 51.5, 77, 102.5, 128]).map(([x, y]) =>
    placed(path("M0-12 11 0 0 12-11 0Z", "none", `stroke="${GOLD}"`), x, y, 1),
  );
  const cloth = '<rect x="7" y="7" width="86" height="140" rx="4" fill="#8e1f28" stroke="none"/>';
  return sheet(cloth + diamonds.join("") + circle(50, 77, 9, GOLD, 'stroke="none"'));
}

export const suitIcon = (suit) => svg("-30 -30 60 60", EMBLEMS[suit]);

export const glassIcon = () =>
  svg("0 0 20 24", path("M3 2H17L15 22H5Z", "#ffffff55", 'stroke="#fff"') + path("M4.5 10H15.5L14.4 21H5.6Z", GOLD, 'stroke="none"'));

// Play to the right goes anticlockwise, seen from above.
export const directionIcon = (direction) =>
  svg(
    "-15 -15 30 30",
    `<g transform="scale(${direction} 1)">${
      path("M-10 2A10 10 0 1 0 0-10", "none", 'stroke="currentColor" stroke-width="3"') +
      path("M-8-9 1-15V-4Z", "currentColor", 'stroke="none"')
    }</g>`,
  );
