/** A CycloneDX 1.6 bill of materials. It has no time or serial number, so the same source gives the same file. */
export function sbomOf(product, libraries) {
  const application = componentOf('application', product);
  const components = libraries.map((library) => componentOf('library', library));
  return {
    bomFormat: 'CycloneDX',
    specVersion: '1.6',
    version: 1,
    metadata: { component: application },
    components,
    dependencies: [{ ref: application.purl, dependsOn: components.map(({ purl }) => purl) }],
  };
}

function componentOf(type, { name, version, license }) {
  const purl = `pkg:npm/${name.replace('@', '%40')}@${encodeURIComponent(version)}`;
  return { type, 'bom-ref': purl, name, version, purl, licenses: [{ expression: license }] };
}
