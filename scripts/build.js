import { build } from 'esbuild';
import { chmod, readFile, rm, writeFile } from 'node:fs/promises';
import { basename, resolve } from 'node:path';
import { setFlagsFromString } from 'node:v8';
import { Script } from 'node:vm';

const COMMON = {
  bundle: true,
  outdir: 'dist',
  format: 'cjs',
  supported: { 'dynamic-import': false },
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
  const { ${name}: real } = require(${JSON.stringify(`./${library}.js`)});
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

const awsSdkApart = {
  name: 'aws-sdk-apart',
  setup(bundler) {
    bundler.onResolve({ filter: /^\.\/sdk\.ts$/ }, ({ resolveDir }) =>
      basename(resolveDir) === 'route53' ? { path: './aws-sdk.js', external: true } : undefined,
    );
  },
};

/** V8 normally compiles a function when it is first called, which would leave nearly all of them out. */
function compileWhole(source) {
  setFlagsFromString('--no-lazy');
  const script = new Script(source, { filename: 'main.js' });
  setFlagsFromString('--lazy');
  return script.createCachedData();
}

await rm('dist', { recursive: true, force: true });
await build({
  ...COMMON,
  entryPoints: {
    poddns: 'src/cli/launch.ts',
    'aws-sdk': 'providers/route53/sdk.ts',
    ...Object.fromEntries(Object.keys(RARELY_USED).map((library) => [library, library])),
  },
});
// Code that loads on demand loses its unused parts only when it is split into chunks, so those are joined afterwards.
await build({
  ...COMMON,
  entryPoints: { main: 'src/cli/main.ts' },
  outdir: 'dist/chunks',
  format: 'esm',
  splitting: true,
  supported: {},
  legalComments: 'inline',
  // It leaves out winston's debugging aids.
  define: { 'process.env.NODE_ENV': '"production"' },
  plugins: [leanLibraries, awsSdkApart],
});
await build({
  ...COMMON,
  entryPoints: ['dist/chunks/main.js'],
  external: ['./aws-sdk.js'],
  banner: { js: '(function (require) { "use strict";' },
  footer: { js: '})' },
});
await rm('dist/chunks', { recursive: true });
const compiled = compileWhole(await readFile('dist/main.js', 'latin1'));
await writeFile(`dist/main-${process.version}-${process.arch}.cache`, compiled);
// The folder runs on its own, as in the image.
await writeFile('dist/package.json', '{ "type": "commonjs" }\n');
await chmod('dist/poddns.js', 0o755);
