/* Prints, in hex, the descriptor that an exported header holds. */
#include <stdio.h>

#include "qapla_model.h"

int main(void) {
    for (size_t i = 0; i < sizeof qapla_descriptor; i++)
        printf("%02x", ((const unsigned char *)&qapla_descriptor)[i]);
    return 0;
}
