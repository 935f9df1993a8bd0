// These libraries' entries load all of their features at once, which would be a fifth of the time to start.

declare module 'winston/lib/winston/create-logger.js' {
  export { createLogger as default } from 'winston';
}

declare module 'winston/lib/winston/transports/stream.js' {
  const Stream: import('winston').transports.StreamTransportInstance;
  export default Stream;
}

declare module 'prom-client/lib/counter.js' {
  export { Counter as default } from 'prom-client';
}

declare module 'prom-client/lib/gauge.js' {
  export { Gauge as default } from 'prom-client';
}

declare module 'prom-client/lib/histogram.js' {
  export { Histogram as default } from 'prom-client';
}

declare module 'prom-client/lib/registry.js' {
  export { Registry as default } from 'prom-client';
}
