import fc from 'fast-check';
import { isLegalName, isWithin } from '../../src/dns/names.ts';
import { quoteTxt, unquoteTxt } from '../../src/dns/presentation.ts';
import { RECORD_TYPES } from '../../src/dns/record-set.ts';
import { formatClaim, parseClaim } from '../../src/ownership/marker.ts';
import { MarkerNames } from '../../src/ownership/marker-names.ts';
import { UsageError } from '../../src/base/errors.ts';
import { parseSelector } from '../../src/desired/selector.ts';
import { readFlags } from '../../src/cli/flag-values.ts';
import { recordSettingsOf } from '../../src/cli/settings.ts';
import { knownKeysOf } from '../../src/desired/annotations/service-config.ts';
import { asLabel, bind, couldRender, parseTemplate, render } from '../../src/desired/annotations/template.ts';
import { app, asYaml } from '../support/manifests.ts';
import { recordsOf } from '../support/records.ts';

const check = (property, numRuns = 1000) =>
  fc.assert(property, { seed: Number(process.env.SEED ?? 20270102), numRuns });
const anyText = fc.string({ unit: 'binary', maxLength: 40 });
const soup = (...pieces) =>
  fc
    .array(fc.oneof({ weight: 9, arbitrary: fc.constantFrom(...pieces) }, { weight: 1, arbitrary: anyText }), {
      maxLength: 7,
    })
    .map((it) => it.join(''));
const label = fc.stringMatching(/^[a-z0-9]([a-z0-9-]{0,8}[a-z0-9])?$/);

const templateText = soup(
  '{pod}',
  '{hostname}',
  '{ordinal}',
  '{ip}',
  '{label:role}',
  '{node}',
  '{',
  '}',
  '{}',
  '.',
  '.',
  '-',
  'a',
  '_',
  '*',
  'ü',
  '.example.com',
  '.evil.org',
);
const annotationValue = fc.oneof(
  templateText,
  soup(
    'kafka.example.com',
    'evil.org',
    '*.',
    ',',
    ' ',
    '\n',
    '.',
    '10.0.0.1',
    '::1',
    'true',
    'PodIP',
    'Network:',
    'pods',
    'srv',
    '=',
    '9092',
    '1m',
    'heritage',
    '"',
    '\x1b[2J',
  ),
);

test('no annotation crashes, leaves the domain filter, forges a marker or breaks a line', () => {
  const knownKeys = knownKeysOf(recordSettingsOf(readFlags(new Map(), {})));
  const annotations = fc.dictionary(fc.constantFrom(...knownKeys, 'txt', 'pod-name', 'hostname'), annotationValue, {
    maxKeys: 2,
  });
  let published = 0;
  check(
    fc.property(annotations, annotationValue, anyText, (own, target, role) => {
      const pods = [
        {
          name: 'kafka-0',
          ip: '10.0.0.1',
          labels: { role },
          annotations: role.length % 4 ? {} : { 'poddns/txt': target },
        },
      ];
      // YAML cannot hold every character, even escaped by JSON.
      const text = asYaml(app({ annotations: own, pods })).replace(
        /[\u007f-\uffff]/g,
        (it) => `\\u${it.charCodeAt(0).toString(16).padStart(4, '0')}`,
      );
      const { sets, lines, notices } = recordsOf(text, { 'domain-filter': 'example.com' });
      published += sets.length;
      for (const { name, type, values } of sets) {
        expect(isLegalName(name) && isWithin(name, 'example.com') && !name.startsWith('_poddns-')).toBe(true);
        if (type === 'TXT') expect(values.map((value) => parseClaim(value)).filter(Boolean)).toEqual([]);
      }
      expect(lines.join('')).toMatch(/^[\x20-\x7e]*$/);
      for (const notice of notices.split('\n').filter(Boolean)) expect(notice).toMatch(/^data\/kafka: \P{Cc}+$/u);
    }),
  );
  expect(published).toBeGreaterThan(500);
});

test('a template that parses recognises every legal name that it makes', () => {
  let made = 0;
  check(
    fc.property(templateText, label, (text, value) => {
      const template = parseTemplate(text);
      const bound = template && bind(template, { hostname: 'db.example.com', namespace: 'data', cluster: 'eu' });
      const name = bound && render(bound, () => value);
      if (!name || !isLegalName(name)) return;
      made++;
      expect(couldRender(bound, name)).toBe(true);
      expect(couldRender(bound, `x.${name}`)).toBe(false);
    }),
    5000,
  );
  expect(made).toBeGreaterThan(100);
});

test('any text makes one legal label, or none', () => {
  check(
    fc.property(
      fc.string({ unit: 'binary', maxLength: 200 }),
      (text) => void expect(asLabel(text)).toMatch(/^([a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?)?$/),
    ),
  );
});

test('a TXT value survives quoting', () => {
  check(
    fc.property(fc.string({ unit: 'grapheme', maxLength: 300 }), fc.constantFrom(8, 10), (text, radix) => {
      expect(unquoteTxt(quoteTxt(text, radix), radix)).toBe(text);
    }),
  );
});

test('a claim reads back as written', () => {
  const share = fc.record({ ttl: fc.nat(), digests: fc.array(fc.stringMatching(/^[\w-]{8}$/)) });
  const claim = fc.record(
    {
      owner: label,
      resource: label.map((it) => `service/${it}/x`),
      cluster: label,
      ephemeral: fc.constant(true),
      parkedUntil: fc.nat(),
      share,
    },
    { requiredKeys: ['owner', 'resource'] },
  );
  check(
    fc.property(
      claim,
      (written) =>
        void expect(parseClaim(formatClaim(written))).toEqual({
          ...written,
          service: written.resource.slice('service/'.length),
        }),
    ),
  );
});

test('only text with the heritage is a claim, with or without a key', () => {
  const text = soup(
    'heritage=',
    'external-dns',
    'heritage=external-dns',
    ',',
    '=',
    '"',
    'external-dns/owner=',
    'external-dns/shared-ttl=',
    'QUJD'.repeat(12),
  );
  check(
    fc.property(
      text,
      (value) => parseClaim(value, Buffer.alloc(32)) === undefined || value.includes('heritage=external-dns'),
    ),
  );
});

test('two record sets never share a marker, and each marker leads back to its set', () => {
  const affix = fc.constantFrom('', 'txt-', 'txt.', '%{record_type}', '%{record_type}-x.', 'a-');
  const suffix = fc.constantFrom('', '-txt', '.txt', '%{record_type}', '-%{record_type}.x');
  const first = fc.oneof(label, fc.constantFrom('*', 'star', 'aaax', 'x', 'xaaa', 'a-x', '_wildcard', 'y'.repeat(62)));
  check(
    fc.property(
      affix,
      suffix,
      fc.constantFrom('', 'star'),
      first,
      fc.constantFrom(...RECORD_TYPES),
      (prefix, after, wildcardReplacement, start, type) => {
        const places = new MarkerNames({ prefix, suffix: prefix ? '' : after, wildcardReplacement });
        const name = `${start}.example.com`;
        const choices = places.choicesFor(name, type, (it) => it.endsWith('.example.com'));
        if (choices.length === 0) expect(start).toBe('_wildcard');
        for (const place of choices) {
          expect(isLegalName(place) && place !== name).toBe(true);
          expect(places.markedBy(place)).toEqual({ name, type });
        }
      },
    ),
  );
});

test('no selector crashes', () => {
  const text = soup('a', 'b', '=', '!=', '!', ' in ', ' notin ', '(', ')', ',', ' ');
  check(fc.property(text, (selector) => [true, false, undefined].includes(parseSelector(selector)?.({ a: 'b' }))));
});

test('a damaged manifest gives records or a message with its line', () => {
  const clean = asYaml(app());
  const damage = soup('null', '[]', '{}', '"x"', '5', ':', ',', '\n', '&a ', '*a', '- ', '---\n', '\t');
  check(
    fc.property(fc.nat(clean.length), fc.nat(12), damage, (at, length, inserted) => {
      try {
        recordsOf(clean.slice(0, at) + inserted + clean.slice(at + length));
      } catch (error) {
        expect(error).toBeInstanceOf(UsageError);
        expect(error.message).toMatch(/^test\.yaml(:\d+:| is not UTF-8)/);
      }
    }),
  );
});
