import { Scene } from '../model/scene.ts';

test("--max-records counts a Service's own and SRV names, which small Services mostly consist of", async () => {
  const scene = await Scene.running({ 'max-records': '40' });
  for (let index = 0; index < 30; index++)
    scene.cluster.deploy(`data/s${index}`, 1, { hostname: `s${index}.example.com` });
  await scene.writes();
  expect(scene.records()).toHaveLength(40);
  expect(scene.notices).toContain('--max-records');
});
