// All that poddns uses of Microsoft's libraries, so that the build can put them in a file that only this provider loads.

export { DnsManagementClient } from '@azure/arm-dns';
export { PrivateDnsManagementClient } from '@azure/arm-privatedns';
export { deserializationPolicy, serializationPolicy } from '@azure/core-client';
export { bearerTokenAuthenticationPolicyName, createEmptyPipeline, createHttpHeaders } from '@azure/core-rest-pipeline';
export { ConfidentialClientApplication, ManagedIdentityApplication } from '@azure/msal-node';
