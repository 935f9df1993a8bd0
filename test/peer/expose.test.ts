import { runPoddns } from '../lab/poddns.ts';
import { workload } from '../lab/workloads.ts';
import { eventually } from '../support/scene.ts';
import { expectAnswer, useSite } from '../support/site.ts';
import { startExternalDns } from './external-dns.ts';

const site = useSite();

test('external-dns publishes none of our objects, though it names every Service and reads every Ingress', async () => {
  const { cluster, kubelet, bind, namespace, track } = site;
  for (const kind of ['LoadBalancer', 'Ingress']) {
    const name = kind.toLowerCase();
    const annotations = { 'poddns/hostname': `${name}.example.com`, 'poddns/expose': kind };
    await cluster.apply(workload({ name, namespace, replicas: 1, annotations }));
    await kubelet.waitForPods(namespace, `app=${name}`, 1);
  }
  const services = `/api/v1/namespaces/${namespace}/services`;
  const ingresses = `/apis/networking.k8s.io/v1/namespaces/${namespace}/ingresses`;
  const common = [...bind.flags, `--kubeconfig=${cluster.kubeconfig}`, `--rfc2136-tsig-secret=${bind.key.secret}`];
  // The same objects without our marks show that external-dns is at work.
  await cluster.api.post(services, {
    metadata: { name: 'theirs' },
    spec: { type: 'LoadBalancer', ports: [{ port: 80 }] },
  });
  await cluster.api.post(ingresses, { metadata: { name: 'theirs' }, spec: { rules: [{ host: 'shop.example.com' }] } });
  const paths = [`${services}/loadbalancer-loadbalancer-0`, `${ingresses}/ingress-pods`];
  await eventually(async () => {
    await runPoddns(['sync', ...common, '--txt-owner-id=pods', '--allow-expose=LoadBalancer,Ingress']);
    await Promise.all(paths.map((path) => cluster.api.get(path)));
  });
  const giveAddress = (path, ip) =>
    cluster.api.patch(`${path}/status`, { status: { loadBalancer: { ingress: [{ ip }] } } });
  for (const path of paths) await giveAddress(path, '198.51.100.1');
  for (const path of [services, ingresses]) await giveAddress(`${path}/theirs`, '198.51.100.2');

  const sources = ['--source=service', '--source=ingress', '--fqdn-template={{.Name}}.all.example.com'];
  const peer = track(await startExternalDns([...common, ...sources, '--rfc2136-tsig-axfr', '--interval=1s']));
  await expectAnswer(bind, 'theirs.all.example.com', ['198.51.100.2']);
  await expectAnswer(bind, 'shop.example.com', ['198.51.100.2']);
  await peer.idle();
  expect((await bind.dump()).filter((line) => line.includes('198.51.100.1'))).toEqual([]);
});
