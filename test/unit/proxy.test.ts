import { proxyFor } from '../../src/provider/proxy.ts';

const PROXY = 'http://proxy.example:3128/';

function choose(url: string, env: Record<string, string>) {
  jest.replaceProperty(process, 'env', env);
  return proxyFor(new URL(url))?.href;
}

afterEach(() => void jest.restoreAllMocks());

test.each([
  ['https://api.example.com', '', true],
  ['https://api.example.com', 'other.test, Example.COM', false],
  ['https://example.com', 'example.com', false],
  ['https://badexample.com', 'example.com', true],
  ['https://example.com', '.example.com', true],
  ['https://api.example.com', '*.example.com', false],
  ['https://api.example.com', 'example.com:443', false],
  ['https://api.example.com:6443', 'example.com:443', true],
  ['https://10.96.0.1', '10.96.0.0/12', false],
  ['https://10.96.0.1', 'fd00::/8,10.0.0.0/16,.0.1,', true],
  ['https://10.96.0.1', '10.96.0.1', false],
  ['https://[fd00::1]', 'fd00::/8', false],
  ['https://[fd00::1]', 'fd00:0::1', false],
  ['https://[fd00::1]:6443', '[fd00::1]:6443', false],
  ['https://localhost:8888', '', false],
  ['https://[::1]', '', false],
  ['https://169.254.0.9', '', false],
])('%s with NO_PROXY=%s goes through the proxy: %s', (url, NO_PROXY, isProxied) => {
  expect(choose(url, { HTTPS_PROXY: PROXY, NO_PROXY })).toBe(isProxied ? PROXY : undefined);
});

test('each scheme has its own variable, upper case wins, and http:// may be left out', () => {
  expect(choose('http://example.com', { HTTPS_PROXY: PROXY })).toBeUndefined();
  expect(choose('http://example.com', { http_proxy: 'proxy.example:3128' })).toBe(PROXY);
  expect(choose('https://example.com', { HTTPS_PROXY: PROXY, https_proxy: 'other.example' })).toBe(PROXY);
});

test.each(['ftp://user:secret@proxy.example', 'http://user:secret@', 'user:secret@proxy:port'])(
  'HTTPS_PROXY=%s is refused without showing it',
  (HTTPS_PROXY) => {
    expect(() => choose('https://example.com', { HTTPS_PROXY })).toThrow(/^HTTPS_PROXY is not the URL(?!.*secret)/);
  },
);
