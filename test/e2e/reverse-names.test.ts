import { startBind } from '../lab/bind.ts';
import { runPoddns } from '../lab/poddns.ts';
import { app, asYaml } from '../support/manifests.ts';

test('BIND answers reverse look-ups for pods, and follows an address to its next pod', async () => {
  const bind = await startBind({ zones: ['example.com', '10.in-addr.arpa', 'd.f.ip6.arpa'] });
  const run = (command, pods) =>
    runPoddns([command, ...bind.flags, '--txt-owner-id=test', '--create-ptr', '-f', '-'], {
      env: bind.env,
      input: asYaml(app({ pods })),
    });
  try {
    const pods = [
      { name: 'kafka-0', ip: '10.0.0.1' },
      { name: 'kafka-1', ip: 'fd00::1' },
    ];
    expect(await run('sync', pods)).toMatchObject({ code: 0, stderr: '' });
    expect((await run('diff', pods)).code).toBe(0);
    expect(await bind.query('1.0.0.10.in-addr.arpa', 'PTR')).toEqual(['kafka-0.kafka.example.com.']);
    expect(await bind.query(`1.${'0.'.repeat(29)}d.f.ip6.arpa`, 'PTR')).toEqual(['kafka-1.kafka.example.com.']);
    await run('sync', [{ name: 'kafka-2', ip: '10.0.0.1' }]);
    expect(await bind.query('1.0.0.10.in-addr.arpa', 'PTR')).toEqual(['kafka-2.kafka.example.com.']);
    expect((await bind.dump()).filter((line) => line.includes('ip6.arpa') && /PTR|TXT/.test(line))).toEqual([]);
  } finally {
    await bind.stop();
  }
});
