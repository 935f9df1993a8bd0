import { groupBy } from '../base/groups.ts';
import { compareText } from '../base/wording.ts';
import { noticeOfDoubt } from './doubt.ts';
import type { Notice } from './notice.ts';
import type { ServiceKey } from './objects.ts';
import type { EndpointNotice, ResolvedEndpoint } from './resolved-endpoint.ts';

const MOST_CAUSES = 10;

/** All that there is to say about one endpoint. */
export function noticesOfEndpoint({ doubt, notices }: ResolvedEndpoint): readonly EndpointNotice[] {
  if (!doubt) return notices;
  const { kind, text } = noticeOfDoubt('', doubt);
  // A bad value needs its own remedy. Other doubts have one remedy for all pods.
  return [{ kind, text, cause: doubt.reason === 'invalid' ? text : doubt.reason }, ...notices];
}

/** One notice for each cause, however many endpoints have it. A pod that has no name comes before a missing SRV value. */
export function endpointNotices(service: ServiceKey, endpoints: readonly ResolvedEndpoint[]): Notice[] {
  const causes = [...groupBy(endpoints.flatMap(noticesOfEndpoint), ({ cause }) => cause).values()]
    .map((same) => ({
      ...same.reduce((first, it) => (compareText(it.text, first.text) < 0 ? it : first)),
      isRepeated: same.some(({ text }) => text !== same[0]?.text),
    }))
    .sort((left, right) => Number(left.isAboutSrv ?? false) - Number(right.isAboutSrv ?? false));
  const notices = causes.slice(0, MOST_CAUSES).map(({ kind, text, isRepeated, isAboutSrv }): Notice => {
    const others = isRepeated ? ` The same goes for other pods${isAboutSrv ? ' or ports' : ''}.` : '';
    return { service, kind, text: text + others, isAdvice: isAboutSrv };
  });
  if (causes.length <= MOST_CAUSES) return notices;
  const text = `more pods have notices than are shown; see poddns explain ${service}.`;
  return [...notices, { service, kind: 'skipped', text, isAdvice: true }];
}
