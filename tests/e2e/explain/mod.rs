mod jobs;
mod runs;
mod samples;
mod setup;
