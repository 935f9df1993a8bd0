import { build } from 'esbuild';
import { chmod, rm, writeFile } from 'node:fs/promises';
import { resolve } from 'node:path';

/** poddns uses only the Kubernetes client's kubeconfig and authentication. The rest is 800 kB to load at each start. */
const leanKubernetesClient = {
  name: 'lean-kubernetes-client',
  setup(bundler) {
    bundler.onResolve({ filter: /^\.\.?\// }, ({ path, resolveDir }) => {
      const file = resolve(resolveDir, path);
      return /client-node[\\/]dist[\\/]gen[\\/]/.test(file) ? { path: file, sideEffects: false } : undefined;
    });
    // Node has fetch, and this library makes newer Nodes warn on stderr.
    bundler.onResolve({ filter: /^node-fetch$/ }, ({ path }) => ({ path, namespace: 'built-in' }));
    bundler.onLoad({ filter: /./, namespace: 'built-in' }, () => ({
      contents:
        'export default (...args) => fetch(...args); export function Headers(init) { return new globalThis.Headers(init); }',
    }));
  },
};

await rm('dist', { recursive: true, force: true });
await build({
  entryPoints: { poddns: 'src/cli/main.ts' },
  outdir: 'dist',
  chunkNames: 'chunks/[name]-[hash]',
  bundle: true,
  splitting: true,
  format: 'esm',
  platform: 'node',
  target: 'node20.19',
  // The ES module builds of the SDKs are the ones that can be tree-shaken.
  mainFields: ['module', 'main'],
  minifyWhitespace: true,
  minifySyntax: true,
  legalComments: 'linked',
  logLevel: 'warning',
  plugins: [leanKubernetesClient],
  // Bundled CommonJS libraries call require() for Node's own modules.
  banner: {
    js: "import{createRequire as __createRequire}from'node:module';const require=__createRequire(import.meta.url);",
  },
});
// The folder runs on its own, as in the image.
await writeFile('dist/package.json', '{ "type": "module" }\n');
await chmod('dist/poddns.js', 0o755);
