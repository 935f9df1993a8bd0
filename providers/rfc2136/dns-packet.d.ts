declare module 'dns-packet/types.js' {
  export function toString(type: number): string;
  export function toType(name: string): number;
}

declare module 'dns-packet/rcodes.js' {
  export function toString(rcode: number): string;
}
