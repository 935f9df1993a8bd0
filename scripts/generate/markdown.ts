export const code = (text: string): string => `\`${text}\``;

export function table(headings: string[], rows: string[][]): string {
  const line = (cells: string[]): string => `| ${cells.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`;
  return [headings, headings.map(() => '---'), ...rows].map(line).join('\n');
}

export const generatedNote = (source: string): string => `<!-- Made by \`npm run generate\` from ${source}. -->`;

/** Help text is not Markdown. */
export const plain = (text: string): string => text.replace(/[\\`*_<[$]/g, '\\$&');
