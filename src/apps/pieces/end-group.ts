/** Kills a piece's process group, which includes any programs that it started. */
export function killProcessGroup(pid: number, killProcess: () => void): void {
  try {
    process.kill(-pid, 'SIGKILL');
  } catch {
    // The group is already gone, or this is Windows, which has no process groups.
    killProcess();
  }
}
