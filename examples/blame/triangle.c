#include <math.h>
#include <stdio.h>

double other_side(double hypotenuse, double side) {
  return sqrt(hypotenuse * hypotenuse - side * side);
}

int main(void) {
  volatile double x = 0.1, y = 0.1;
  double scaled = 3 * x + 1;
  double height = other_side(x, y);
  printf("%.3f %.3f\n", scaled, height);
  return height != 0;
}
