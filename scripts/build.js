import { build } from 'esbuild';
import { chmod, rm, writeFile } from 'node:fs/promises';
import { resolve } from 'node:path';

const COMMON = {
  bundle: true,
  platform: 'node',
  target: 'node20.19',
  // The ES module builds of the SDKs are the ones that can be tree-shaken.
  mainFields: ['module', 'main'],
  minifyWhitespace: true,
  minifySyntax: true,
  legalComments: 'linked',
  logLevel: 'warning',
};

/** Libraries that few kubeconfigs call for, each with what the Kubernetes client uses of it. They load on first use. */
const RARELY_USED = {
  'socks-proxy-agent': ['SocksProxyAgent'],
  'jsonpath-plus': ['JSONPath'],
};

const forwarding = (library, name) => `export function ${name}(...args) {
  const { ${name}: real } = require(${JSON.stringify(`./${library}.cjs`)});
  return new.target ? new real(...args) : real(...args);
}`;

/** What the Kubernetes client and winston get in place of their own imports. */
const STAND_INS = {
  // Node has fetch, and this library makes newer Nodes warn on stderr.
  'node-fetch':
    'export default (...args) => fetch(...args); export function Headers(init) { return new globalThis.Headers(init); }',
  'readable-stream': `module.exports = require('node:stream');`,
  'readable-stream/lib/_stream_writable.js': `module.exports = require('node:stream').Writable;`,
  // The client would not save a rotated refresh token, and so would log kubectl out.
  'openid-client': `export function discovery() { throw new Error('its OIDC token has expired, and any kubectl command renews it'); }
    export { discovery as refreshTokenGrant };`,
  // poddns has parsed the kubeconfig already, and hands it over as JSON.
  'js-yaml': 'export default { load: JSON.parse };',
  ...Object.fromEntries(
    Object.entries(RARELY_USED).map(([library, names]) => [
      library,
      names.map((it) => forwarding(library, it)).join(''),
    ]),
  ),
};

/** poddns uses a small part of these two libraries. The rest would be over 1 MB to load at each start. */
const leanLibraries = {
  name: 'lean-libraries',
  setup(bundler) {
    bundler.onResolve({ filter: /./ }, ({ path, resolveDir, namespace }) => {
      if (namespace === 'stand-in') return { path, external: true };
      if (!/node_modules[\\/](@kubernetes[\\/]client-node[\\/]dist|winston)/.test(resolveDir)) return undefined;
      if (path in STAND_INS) return { path, namespace: 'stand-in' };
      const file = resolve(resolveDir, path);
      return path.startsWith('.') && /dist[\\/]gen[\\/]/.test(file) ? { path: file, sideEffects: false } : undefined;
    });
    bundler.onLoad({ filter: /./, namespace: 'stand-in' }, ({ path }) => ({ contents: STAND_INS[path] }));
  },
};

await rm('dist', { recursive: true, force: true });
await build({
  ...COMMON,
  entryPoints: { poddns: 'src/cli/main.ts' },
  outdir: 'dist',
  chunkNames: 'chunks/[name]-[hash]',
  splitting: true,
  format: 'esm',
  // It leaves out winston's debugging aids.
  define: { 'process.env.NODE_ENV': '"production"' },
  plugins: [leanLibraries],
  // Bundled CommonJS libraries call require() for Node's own modules.
  banner: {
    js: "import{createRequire as __createRequire}from'node:module';const require=__createRequire(import.meta.url);",
  },
});
await build({
  ...COMMON,
  entryPoints: Object.keys(RARELY_USED).map((library) => ({ in: library, out: library })),
  absWorkingDir: resolve('node_modules/@kubernetes/client-node'),
  outdir: resolve('dist/chunks'),
  outExtension: { '.js': '.cjs' },
  format: 'cjs',
});
// The folder runs on its own, as in the image.
await writeFile('dist/package.json', '{ "type": "module" }\n');
await chmod('dist/poddns.js', 0o755);
