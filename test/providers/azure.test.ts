import { startAzure } from '../fakes/azure-server.ts';
import { describeContract } from './suite.ts';

for (const kind of ['public', 'private'] as const) {
  describeContract(`Azure stand-in, ${kind} zone`, async () => {
    const server = await startAzure({ kind });
    return {
      zoneName: 'example.com',
      createProvider: () => server.provider({ 'azure-sets-per-page': 20 }),
      refusedSet: (name) => ({ name, type: 'A', ttl: 60, values: ['192.0.2.256'] }),
      setsForSeveralPages: 70,
      async stop() {
        await server.stop();
        expect(server.azure.unconditional).toBe(0);
      },
    };
  });
}
