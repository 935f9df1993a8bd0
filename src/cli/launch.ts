#!/usr/bin/env node
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Script } from 'node:vm';

// Compiling is a fifth of a small command's time, so the build has done it. That work suits only the Node that did it.
const cache = join(__dirname, `main-${process.version}-${process.arch}.cache`);
const filename = join(__dirname, 'main.js');
const cachedData = existsSync(cache) ? readFileSync(cache) : undefined;
const script = new Script(readFileSync(filename, 'latin1'), { filename, cachedData });
(script.runInThisContext() as (load: NodeJS.Require) => void)(require);
