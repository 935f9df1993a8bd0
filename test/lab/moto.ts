import { awsEnv } from '../fakes/route53-env.ts';
import { freePort, startProcess } from './process.ts';

export interface Moto {
  url: string;
  /** The environment that points poddns here. */
  env: Record<string, string>;
  /** Returns the new zone's id. */
  createZone(name: string, options?: { private?: boolean; tags?: Record<string, string> }): Promise<string>;
  stop(): Promise<void>;
}

/** moto's Route 53 and STS on loopback. */
export async function startMoto(): Promise<Moto> {
  const port = await freePort();
  const url = `http://127.0.0.1:${port}`;
  const env = awsEnv(url);
  const server = startProcess('moto_server', ['-H', '127.0.0.1', '-p', String(port)], {
    // boto takes an empty AWS_PROFILE for a profile's name.
    env: { PATH: process.env.PATH, ...env, AWS_PROFILE: undefined },
  });
  await server.waitFor('its start', async () => (await fetch(`${url}/moto-api/`)).ok);

  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';
  const { Route53 } = await import('@aws-sdk/client-route-53');
  const client = new Route53({
    endpoint: url,
    region: env.AWS_REGION,
    credentials: { accessKeyId: env.AWS_ACCESS_KEY_ID, secretAccessKey: env.AWS_SECRET_ACCESS_KEY },
  });
  let zones = 0;

  return {
    url,
    env,
    async createZone(name, options = {}) {
      const { HostedZone } = await client.createHostedZone({
        Name: name,
        CallerReference: String(++zones),
        HostedZoneConfig: { Comment: name, PrivateZone: options.private ?? false },
        VPC: options.private ? { VPCRegion: 'us-east-1', VPCId: 'vpc-1' } : undefined,
      });
      const id = HostedZone!.Id!.replace('/hostedzone/', '');
      const AddTags = Object.entries(options.tags ?? {}).map(([Key, Value]) => ({ Key, Value }));
      if (AddTags.length > 0)
        await client.changeTagsForResource({ ResourceType: 'hostedzone', ResourceId: id, AddTags });
      return id;
    },
    async stop() {
      client.destroy();
      await server.stop();
    },
  };
}
