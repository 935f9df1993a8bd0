import { createProvider } from '../../providers/zonefile/index.ts';
import { ZoneClient } from '../providers/client.ts';

export const zonefileProvider = (folder: string | undefined, include = ['example.com']) =>
  createProvider({ 'zonefile-dir': folder }, { domainFilter: { include, exclude: [] }, zoneIds: [] });

export const openZoneFile = (folder: string) => ZoneClient.open(zonefileProvider(folder), 'example.com');

/** A file as people keep one. Every `ours` set has a record after it that inherits its owner or TTL. */
export const HAND_WRITTEN = `; Kept by hand: café
$ORIGIN example.com.
@ 1h IN SOA ns hostmaster ( ; who
    2027010100 ; serial
    1h 10m 2w
    30 )
  IN NS ns
  MX 10 Mail
ns 600 A 192.0.2.53
Mail IN 1d A 192.0.2.25

ours 45 A 192.0.2.1 ; first pod
     A 192.0.2.2
; a note between
     TXT "semi;colon" ( "and \\"more\\"" ; why
        bare )
     HTTPS 1 . alpn="h2"
next AAAA 2001:DB8:0:0::1
$TTL 2m
$ORIGIN sub
ours CNAME @
@ TYPE65280 \\# 2 abcd
*    a 192.0.2.3
dot\\.ted TXT caf\\195\\169
_s._tcp SRV 0 05 80 mail.example.com.
$ORIGIN example.com.
ours 45 A 192.0.2.9
  CAA 0 issue "ca.example.net"`;
