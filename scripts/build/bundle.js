import { transform } from '@swc/core';
import { build } from 'esbuild';
import { createRequire } from 'node:module';
import { dirname, resolve } from 'node:path';

const KUBERNETES_CLIENT = dirname(createRequire(import.meta.url).resolve('@kubernetes/client-node'));

/**
 * The Kubernetes client imports these at once, but few kubeconfigs need them, and they take 20 ms to load.
 * Each is bundled whole and unchanged into a chunk of its own, which loads on first use.
 */
const DEFERRED = ['js-yaml', 'jsonpath-plus', 'node-fetch', 'openid-client', 'socks-proxy-agent'];

const COMMON = {
  bundle: true,
  platform: 'node',
  target: 'node20.19',
  // Only the ES module build of a library can be tree-shaken.
  mainFields: ['module', 'main'],
  // `debug` uses this if it is installed. Only development tools install it, so it must not be shipped.
  external: ['supports-color'],
  // Names are not shortened, so that a stack trace can be read.
  minifyWhitespace: true,
  minifySyntax: true,
  metafile: true,
  write: false,
  logLevel: 'warning',
};

const kubernetesClient = {
  name: 'kubernetes-client',
  setup(bundler) {
    bundler.onResolve({ filter: new RegExp(`^(${DEFERRED.join('|')})$`) }, ({ path, resolveDir }) =>
      resolveDir.startsWith(KUBERNETES_CLIENT)
        ? { path: `./deferred-${path}.js`, external: true, sideEffects: false }
        : undefined,
    );
    // The client does not declare that its generated API has no side effects. poddns uses none of that API.
    bundler.onResolve({ filter: /^\./ }, ({ path, resolveDir }) => {
      const file = resolve(resolveDir, path);
      return file.startsWith(resolve(KUBERNETES_CLIENT, 'gen')) ? { path: file, sideEffects: false } : undefined;
    });
  },
};

/**
 * esbuild can split only ES modules, but Node loads CommonJS sooner. The conversion also makes each import of a
 * deferred chunk, or of a module of Node's own, wait until its first use.
 */
async function asCommonJs({ path, text }) {
  const { code } = await transform(text, {
    swcrc: false,
    module: { type: 'commonjs', lazy: { patterns: ['^node:', '^\\./deferred-'] } },
    jsc: {
      target: 'esnext',
      minify: { compress: false, mangle: false, format: { asciiOnly: true, comments: 'some' } },
    },
    minify: true,
  });
  return { path, text: code };
}

/** Returns the program's files, as `{ path, text }`, and esbuild's metafiles, which list the sources of each. */
export async function bundle() {
  const [program, deferred] = await Promise.all([
    // Each `import()`, in the source or in a library, starts a chunk that Node reads only when that import runs.
    build({
      ...COMMON,
      entryPoints: { poddns: 'src/cli/main.ts' },
      outdir: 'dist',
      chunkNames: 'chunks/[name]-[hash]',
      splitting: true,
      format: 'esm',
      plugins: [kubernetesClient],
    }),
    build({
      ...COMMON,
      absWorkingDir: KUBERNETES_CLIENT,
      absPaths: ['metafile'],
      entryPoints: Object.fromEntries(DEFERRED.map((library) => [`deferred-${library}`, library])),
      outdir: resolve('dist/chunks'),
      format: 'cjs',
    }),
  ]);
  const files = [...(await Promise.all(program.outputFiles.map(asCommonJs))), ...deferred.outputFiles];
  return { files, metafiles: [program.metafile, deferred.metafile] };
}
