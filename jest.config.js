const project = (name) => ({
  displayName: name,
  testMatch: [`<rootDir>/test/${name}/**/*.test.ts`],
  transform: { '\\.(ts|js|mjs)$': ['@swc/jest', { jsc: { target: 'es2023', parser: { syntax: 'typescript' } } }] },
  // Packages that ship only ES modules are compiled like our own code.
  transformIgnorePatterns: [
    '/node_modules/(?!(@exodus/bytes|@kubernetes/client-node|openid-client|oauth4webapi|jose|parse-duration|pbf|p-limit|yocto-queue)/)',
  ],
  modulePathIgnorePatterns: ['<rootDir>/.lab', '<rootDir>/dist'],
});

export default {
  globalSetup: '<rootDir>/test/support/build-once.js',
  testTimeout: 120_000,
  projects: ['unit', 'simulation', 'cli', 'providers', 'e2e', 'peer', 'live'].map(project),
};
