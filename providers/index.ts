// Generated from the folders beside this file by `npm run generate`.
import type { ProviderDefinition } from '../src/provider/definition.ts';
import { definition as azure } from './azure/definition.ts';
import { definition as cloudflare } from './cloudflare/definition.ts';
import { definition as embedded } from './embedded/definition.ts';
import { definition as google } from './google/definition.ts';
import { definition as rfc2136 } from './rfc2136/definition.ts';
import { definition as route53 } from './route53/definition.ts';
import { definition as webhook } from './webhook/definition.ts';
import { definition as zonefile } from './zonefile/definition.ts';

export const PROVIDERS: readonly ProviderDefinition[] = [
  azure,
  cloudflare,
  embedded,
  google,
  rfc2136,
  route53,
  webhook,
  zonefile,
];
