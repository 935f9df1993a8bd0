import { LiveSource } from '../../src/kube/live-source.ts';
import { DB, POD_0, Scene } from '../model/scene.ts';

afterEach(() => void jest.restoreAllMocks());

test("a change in one Service's slice looks up no pod of its other slices", async () => {
  const scene = new Scene();
  const { api } = scene.cluster;
  const putPod = (name: string, annotations = {}) =>
    api.put('pods', { metadata: { namespace: 'data', name, annotations } } as never);
  const putSlice = (name: string, address: string) =>
    api.put('endpointslices', {
      metadata: { namespace: 'data', name, labels: { 'kubernetes.io/service-name': 'db' } },
      addressType: 'IPv4',
      endpoints: [{ addresses: [address], targetRef: { kind: 'Pod', name } }],
    });
  for (const name of ['left', 'right']) putPod(name);
  putSlice('left', '10.2.0.1');
  putSlice('right', '10.2.0.2');
  await scene.run();
  const lookUps = jest.spyOn(LiveSource.prototype, 'pod');
  const lookedUp = () => [...new Set(lookUps.mock.calls.splice(0).map(([, name]) => name))];

  putSlice('left', '10.2.0.3');
  await scene.pass(1000);
  expect(scene.values('left.db.example.com')).toEqual(['10.2.0.3']);
  expect(lookedUp()).toEqual(['left']);

  putPod('right', { 'poddns/target': '192.0.2.1' });
  await scene.pass(1000);
  expect(scene.values('right.db.example.com')).toEqual(['192.0.2.1']);
  expect(lookedUp()).toEqual(['right']);

  api.delete('pods', 'data', 'left');
  await scene.pass(5000);
  expect(scene.values('left.db.example.com')).toBeUndefined();
  expect(scene.values(POD_0)).toEqual([scene.cluster.pod(DB, 'db-0')!.ip]);
});
