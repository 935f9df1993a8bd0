#!/usr/bin/env node
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Script } from 'node:vm';

// Compiling is a fifth of a small command's time, so the build has done it. V8 ignores the work of another version.
const filename = join(__dirname, 'main.js');
const cachedData = readFileSync(join(__dirname, 'main.cache'));
const script = new Script(readFileSync(filename, 'latin1'), { filename, cachedData });
(script.runInThisContext() as (load: NodeJS.Require) => void)(require);
