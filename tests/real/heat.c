// An OpenMP program that moves a field to the GPU, takes 20 steps there, looks at its edge after
// each, and brings it back. Its regions are bare, so they need no runtime on the device.
#include <stdio.h>
#include <stdlib.h>

enum { kCells = 1 << 20, kEdge = 512, kSteps = 20 };

int main(void) {
  double* field = calloc(kCells, sizeof *field);
  float* source = calloc(kCells, sizeof *source);
#pragma omp target enter data map(to : field[:kCells], source[:kCells])
  for (int step = 0; step < kSteps; step++) {
#pragma omp target teams ompx_bare num_teams(kCells / 256) thread_limit(256)
    { field[step + 1] = (field[step] + field[step + 2]) / 2 + source[step]; }
#pragma omp target teams ompx_bare num_teams(kEdge / 64) thread_limit(64)
    { field[step] = 0; }
#pragma omp target update from(field[:kEdge])
  }
#pragma omp target exit data map(from : field[:kCells]) map(delete : source[:kCells])
  puts("heat done");
}
