import { COMPARED, type PeerFigures } from './peer.ts';
import { count } from './report.ts';

const PROGRAMS = [
  { key: 'poddns', name: 'poddns', colour: '#0969da' },
  { key: 'externalDns', name: 'external-dns', colour: '#afb8c1' },
] as const;
const MEASURES = COMPARED.filter(({ key }) => key !== 'p95Ms');
const [MARGIN, LABELS, COLUMN, LONGEST_BAR] = [16, 230, 230, 135];
const [HEADER, ROW, BAR] = [66, 48, 15];

const text = (x: number, y: number, content: string, more = '') => `<text x="${x}" y="${y}"${more}>${content}</text>`;
const box = (x: number, y: number, width: number, height: number, colour: string) =>
  `<rect x="${x}" y="${y}" width="${+width.toFixed(1)}" height="${height}" fill="${colour}"/>`;

/** A pair of bars for each measure and size. Each pair has a linear scale of its own, from zero. */
export function peerChart(figures: PeerFigures[]): string {
  if (!figures.every((it) => it.poddns && it.externalDns)) {
    throw new Error('The chart needs both programs; run peer with EXTERNAL_DNS_BIN.');
  }
  const [width, height] = [MARGIN + LABELS + figures.length * COLUMN, HEADER + MEASURES.length * ROW + 4];
  const leftOf = (column: number) => MARGIN + LABELS + column * COLUMN;
  const legend = PROGRAMS.flatMap(({ name, colour }, index) => [
    box(MARGIN + index * 80, 44, 12, 12, colour),
    text(MARGIN + index * 80 + 17, 55, name),
  ]);
  const rows = MEASURES.flatMap(({ key, label, show }, row) => {
    const top = HEADER + row * ROW;
    const bars = figures.flatMap((size, column) => {
      const values = PROGRAMS.map((program) => size[program.key]![key]);
      return values.flatMap((value, index) => {
        const length = Math.max(1, (LONGEST_BAR * value) / Math.max(...values));
        const y = top + 8 + index * (BAR + 2);
        return [
          box(leftOf(column), y, length, BAR, PROGRAMS[index].colour),
          text(Math.round(leftOf(column) + length + 6), y + 12, show(value)),
        ];
      });
    });
    return [
      box(MARGIN, top, width - 2 * MARGIN, 1, '#d8dee4'),
      text(MARGIN, top + 29, label.replaceAll('`', '')),
      ...bars,
    ];
  });
  const bold = ' font-weight="bold"';
  const title = 'poddns and external-dns on BIND (shorter is better)';
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}" role="img" font-family="Helvetica, Arial, sans-serif" font-size="13" fill="#1f2328">`,
    `<title>${title}</title>`,
    box(0, 0, width, height, '#ffffff'),
    text(MARGIN, 26, title, `${bold} font-size="15"`),
    ...legend,
    ...figures.map(({ pods, namespaces }, column) =>
      text(leftOf(column), 55, `${count(pods)} pods, ${namespaces} namespaces`, bold),
    ),
    ...rows,
    '</svg>\n',
  ].join('\n');
}
