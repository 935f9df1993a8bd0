import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import ts from 'typescript';

/** Each file's relative imports and re-exports, with type-only and dynamic ones. */
function importGraph(sources: Record<string, string>): Map<string, string[]> {
  const importsOf = (file, text) =>
    ts
      .preProcessFile(text)
      .importedFiles.filter(({ fileName }) => fileName.startsWith('.'))
      .map(({ fileName }) => join(dirname(file), fileName));
  return new Map(Object.entries(sources).map(([file, text]) => [file, importsOf(file, text)]));
}

/** Empty only if the graph has no cycle. */
function cyclesIn(graph: Map<string, string[]>): string[] {
  const visited = new Set<string>();
  const visit = (file: string, path: string[]): string[] => {
    if (path.includes(file)) return [[...path.slice(path.indexOf(file)), file].join(' -> ')];
    if (visited.has(file)) return [];
    visited.add(file);
    return (graph.get(file) ?? []).flatMap((imported) => visit(imported, [...path, file]));
  };
  return [...graph.keys()].flatMap((file) => visit(file, []));
}

test('no file in src or providers imports itself through others', () => {
  const files = ['src', 'providers']
    .flatMap((folder) => readdirSync(folder, { recursive: true }).map((path) => join(folder, String(path))))
    .filter((path) => path.endsWith('.ts'));
  const graph = importGraph(Object.fromEntries(files.map((file) => [file, readFileSync(file, 'utf8')])));
  expect(graph.get('src/cli/main.ts')).toContain('src/cli/invoke.ts');
  expect(cyclesIn(graph)).toEqual([]);
});

test.each([
  "import { a } from '../a.ts';",
  "import type { A } from '../a.ts';",
  "export * from '../a.ts';",
  "export type { A } from '../a.ts';",
  "const load = () => import('../a.ts');",
  "type A = import('../a.ts').A;",
])('a cycle is found through %s', (line) => {
  const graph = importGraph({ 'a.ts': "import './in/b.ts';", 'in/b.ts': line });
  expect(cyclesIn(graph)).toEqual(['a.ts -> in/b.ts -> a.ts']);
});
