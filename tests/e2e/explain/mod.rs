mod jobs;
mod mishaps;
mod runs;
mod samples;
mod setup;
