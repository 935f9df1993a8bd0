import { startBind, type Bind } from '../lab/bind.ts';
import { startCluster, type Cluster } from '../lab/cluster.ts';
import { startKubelet, type Kubelet } from '../lab/kubelet.ts';
import { waitFor } from '../lab/process.ts';

interface Stoppable {
  stop(): Promise<unknown>;
}

/** Returns a function that has whatever it is given stopped after the test. */
export function useTracking() {
  const running: Stoppable[] = [];
  afterEach(async () => {
    for (const thing of running.splice(0).reverse()) await thing.stop();
  });
  return <Thing extends Stoppable>(thing: Thing): Thing => (running.push(thing), thing);
}

/** One cluster for the file, and for each test a namespace and a BIND for example.com. */
export function useSite() {
  const site = { track: useTracking() } as {
    track: ReturnType<typeof useTracking>;
    cluster: Cluster;
    kubelet: Kubelet;
    bind: Bind;
    namespace: string;
  };
  let namespaces = 0;
  beforeAll(async () => {
    site.cluster = await startCluster();
    site.kubelet = await startKubelet(site.cluster);
  });
  afterAll(async () => {
    await site.kubelet?.stop();
    await site.cluster?.stop();
  });
  beforeEach(async () => {
    site.namespace = `test-${++namespaces}`;
    await site.cluster.api.post('/api/v1/namespaces', { metadata: { name: site.namespace } });
    site.bind = site.track(await startBind({ zones: ['example.com'] }));
  });
  return site;
}

/** Waits until a name answers with exactly these values. */
export async function expectAnswer(bind: Bind, name: string, values: string[], type = 'A'): Promise<void> {
  await waitFor(`the ${type} answer for ${name}`, async () => {
    expect(await bind.query(name, type)).toEqual(values.toSorted());
    return true;
  });
}
