import { readFileSync } from 'node:fs';
import { KINDS } from '../../src/expose/kinds.ts';
import { installGatewayApi } from '../lab/gateway-api.ts';
import { answers, cluster, scene, slicesHold } from '../support/expose-lab.ts';

// The bodies that poddns 0.1.0 applied for the Services below. Only the owners' uids are replaced.
const STORED = JSON.parse(readFileSync('test/cases/stored/exposing-objects.json', 'utf8'));

test('objects that 0.1.0 wrote are taken over in place, with their ports and addresses', async () => {
  await installGatewayApi(cluster, { Gateway: ['v1'], HTTPRoute: ['v1'] });
  const it = await scene('upgrade', 'LoadBalancer,NodePort,Ingress,HTTPRoute');
  const deploy = async (name, annotations) => {
    const [pod] = await it.deploy(
      { 'poddns/hostname': `${name}.${it.hostname}`, ...annotations },
      { name, replicas: 1 },
    );
    return pod.status.podIP;
  };
  await deploy('balanced', { 'poddns/expose': 'LoadBalancer', 'poddns/expose-source-ranges': '10.0.0.0/8' });
  const addresses = [
    await deploy('web', { 'poddns/expose': 'Ingress' }),
    await deploy('routed', { 'poddns/expose': 'HTTPRoute', 'poddns/expose-gateway': 'edge' }),
  ];
  // This Service's only pod is away during the upgrade.
  await it.deployService({ 'poddns/expose': 'NodePort' });

  for (const object of STORED) {
    const [owner] = object.metadata.ownerReferences;
    owner.uid = (await it.get('services', owner.name)).metadata.uid;
    const path = it.path(KINDS[object.kind].resource, object.metadata.name);
    await cluster.api.patch(`${path}?fieldManager=poddns`, object, 'apply');
  }
  await it.giveAddress('services', 'balanced-balanced-0', { ip: '198.51.100.10' });
  await it.giveAddress('ingresses', 'web-pods', { ip: '198.51.100.11' });
  const snapshot = async () => {
    const objects = await Promise.all(['services', 'ingresses', 'httproutes'].map(it.ours));
    return objects.flat().map(({ metadata, spec, status }) => ({ uid: metadata.uid, spec, status }));
  };
  const before = await snapshot();
  expect(before).toHaveLength(6);

  const flags = ['--cluster-id=lab', '--linger=10m'];
  expect(await it.command('sync', ...flags)).toMatchObject({ code: 0 });
  expect(await snapshot()).toEqual(before);
  await slicesHold(it, addresses);
  await answers(`balanced-0.balanced.${it.hostname}`, ['198.51.100.10']);
  await answers(`web-0.web.${it.hostname}`, ['198.51.100.11']);
  expect(JSON.parse((await it.command('diff', '-ojson', ...flags)).stdout).objects).toEqual([]);
});
