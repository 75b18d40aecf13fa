// The entry of the bundle that only reads traces.
import { runProgram } from './program';
import { addTraceCommand } from './traceCommand';

void runProgram(addTraceCommand);
