import { Fault } from '../../../core/fault.ts';
import { serveJobs } from '../../../workers/serve.ts';
import { type FileJobs, JOBS } from './jobs.ts';

serveJobs(({ job, request }: { job: keyof FileJobs; request: never }) => {
  try {
    return JOBS[job](request);
  } catch (error) {
    const { code, syscall, message } = error as NodeJS.ErrnoException;
    if (!syscall) throw error;
    const uncertain = syscall === 'fsync' || syscall === 'ftruncate' || code === 'EIO';
    throw new Fault('file_unavailable', `${message}. Check the file's permissions and its disk.`, { uncertain });
  }
});
