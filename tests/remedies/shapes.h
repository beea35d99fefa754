#ifndef SHAPES_H
#define SHAPES_H
#define MADD(a, b, c) ((a) * (b) + (c))
static inline double scale(double a, double b) { return a * b; }
static inline double sum(double a, double b) { return a + b; } /* patch */
#endif
