import { splitList } from '../base/typed.ts';
import { canonicalTargets, isDnsName, networkAttachmentsOf } from './addressing.ts';
import { GONE, type Endpoint, type Labels, type Listers, type Pod, type Service } from './objects.ts';

// Every address and DNS name that the cluster gives to a Service, whatever its annotations ask for.

export interface Inputs {
  readonly values: readonly string[];
  /** False while some object that could add to them has not been read. */
  readonly isComplete: boolean;
}

/** What the Service has apart from its pods. These outlive any one pod. */
export function serviceInputs(service: Service, listers: Listers, resolves: boolean): Inputs {
  const exposed = listers.externalAddresses();
  const values = [...service.balancer, ...service.externalIPs, ...targetsIn(service.annotations), ...(exposed ?? [])];
  return withAnswers(values, exposed !== undefined, resolves ? listers : undefined);
}

export function endpointInputs(endpoint: Endpoint, pod: Pod | undefined, listers: Listers): Inputs {
  const nodeName = endpoint.nodeName ?? pod?.nodeName;
  const node = nodeName === undefined ? GONE : listers.node(nodeName);
  const values = [
    endpoint.address,
    ...(pod ? [...pod.hostAddresses, ...targetsIn(pod.annotations)] : []),
    ...((pod && networkAttachmentsOf(pod)?.flatMap(({ addresses }) => addresses)) ?? []),
    ...(node && node !== GONE ? [...node.externalAddresses, ...node.internalAddresses, ...node.externalNames] : []),
  ];
  return withAnswers(values, node !== undefined && (pod !== undefined || endpoint.podName === undefined), listers);
}

/** A wrong `--annotation-prefix` must not make a target look untrue, so any prefix counts. */
export function isTargetKey(annotation: string): boolean {
  return annotation.endsWith('/target');
}

function targetsIn(annotations: Labels): string[] {
  return Object.entries(annotations).flatMap(([key, value]) => (isTargetKey(key) ? splitList(value) : []));
}

function withAnswers(typed: readonly string[], isComplete: boolean, listers: Listers | undefined): Inputs {
  const values = canonicalTargets(typed);
  const answers = listers ? values.filter(isDnsName).map((name) => listers.answer(name)) : [];
  return {
    values: values.concat(answers.flatMap((answer) => (typeof answer === 'object' ? answer : []))),
    isComplete: isComplete && !answers.includes(undefined),
  };
}
