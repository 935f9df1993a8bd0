import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import globals from 'globals';
import typescript from 'typescript-eslint';

/** What each folder of src may import. Only cli may import everything, providers included. */
const layers = {
  base: [],
  dns: ['base'],
  provider: ['base', 'dns'],
  desired: ['base', 'dns'],
  ownership: ['base', 'dns', 'desired'],
  plan: ['base', 'dns', 'desired', 'ownership'],
  kube: ['base', 'dns', 'desired', 'provider'],
  manifests: ['base', 'dns', 'desired', 'kube'],
  expose: ['base', 'dns', 'desired', 'ownership', 'plan', 'kube'],
  controller: ['base', 'dns', 'desired', 'ownership', 'plan', 'provider', 'kube', 'expose'],
};
const pureLayers = ['dns', 'desired', 'ownership', 'plan'];
const inputAndOutput = {
  regex: '^node:(fs|http|https|net|tls|dns|dgram|child_process|timers)',
  allowImportNames: ['isIPv4'],
  message: 'This layer does no I/O.',
};

const layerRules = Object.entries(layers).map(([layer, allowed]) => {
  const forbidden = [...Object.keys(layers), 'cli', 'providers'].filter((it) => it !== layer && !allowed.includes(it));
  const direction = { regex: `^(\\.\\./)+(${forbidden.join('|')})/`, message: 'Imports point one way.' };
  const pure = pureLayers.includes(layer);
  return {
    files: [`src/${layer}/**`],
    rules: {
      'no-restricted-imports': ['error', { patterns: pure ? [direction, inputAndOutput] : [direction] }],
      ...(pure && {
        'no-restricted-globals': ['error', 'setTimeout', 'setInterval', 'performance', 'process', 'fetch'],
        'no-restricted-properties': ['error', { object: 'Date', property: 'now' }],
      }),
    },
  };
});

export default defineConfig(
  { ignores: ['dist', 'release', '.lab', 'coverage'] },
  js.configs.recommended,
  typescript.configs.recommended,
  {
    languageOptions: { globals: globals.node },
    rules: { '@typescript-eslint/no-unused-vars': ['error', { ignoreRestSiblings: true }] },
  },
  {
    files: ['src/**/*.ts', 'providers/**/*.ts'],
    extends: [typescript.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: { '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }] },
  },
  { files: ['test/**'], languageOptions: { globals: globals.jest } },
  layerRules,
  {
    files: ['providers/*/**'],
    rules: {
      'no-restricted-imports': [
        'error',
        {
          patterns: [
            {
              regex: '^\\.\\./(?!\\.\\./src/(base|dns|provider)/|rfc2136/)',
              message: 'Use only src/base, src/dns, src/provider and the RFC 2136 client.',
            },
          ],
        },
      ],
    },
  },
);
