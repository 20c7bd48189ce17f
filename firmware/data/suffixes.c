/* Bentley and Sedgewick's multikey quicksort, in place and in pieces. It reads each symbol of a
 * suffix about once, so a text that repeats itself costs no more than `deepest` passes. */
#include "suffixes.h"

#include "../engine/random.h"

static bool needs_high_bits(uint32_t count) {
    return count > 1u << 16;
}

uint32_t qp_suffixes_bytes(uint32_t count) {
    return (count * (needs_high_bits(count) ? 3 : 2) + 15) & ~15u;
}

void qp_suffixes_init(qp_suffixes *suffixes, qp_sort *sort, const qp_text *text,
                      const qp_text *extra, uint32_t deepest, void *memory) {
    *suffixes = (qp_suffixes){.packed = text->packed,
                              .extra_packed = extra ? extra->packed : NULL,
                              .length = text->source.length,
                              .extra_length = extra ? extra->source.length : 0,
                              .bits = (uint32_t)text->bits,
                              .mask = (1u << text->bits) - 1,
                              .separator = text->separator,
                              .low_bits = memory};
    uint32_t count = qp_suffix_count(suffixes);
    if (needs_high_bits(count))
        suffixes->high_bits = (uint8_t *)(suffixes->low_bits + count);
    *sort = (qp_sort){.deepest = deepest, .waiting = 1, .stack = {{{0, count}, 0}}};
}

static void place(const qp_suffixes *suffixes, uint32_t rank, uint32_t position) {
    suffixes->low_bits[rank] = (uint16_t)position;
    if (suffixes->high_bits)
        suffixes->high_bits[rank] = (uint8_t)(position >> 16);
}

static inline void swap(const qp_suffixes *suffixes, uint32_t a, uint32_t b) {
    uint32_t position = qp_suffix_position(suffixes, a);
    place(suffixes, a, qp_suffix_position(suffixes, b));
    place(suffixes, b, position);
}

static uint32_t size_of(qp_ranks ranks) {
    return ranks.high - ranks.low;
}

/* Keeps the entries from `bottom` up in order of size, the smallest on top. */
static void push(qp_sort *sort, uint32_t bottom, qp_unsorted part) {
    if (size_of(part.ranks) < 2 || part.depth == sort->deepest)
        return;
    uint32_t at = sort->waiting++;
    for (; at > bottom && size_of(sort->stack[at - 1].ranks) < size_of(part.ranks); at--)
        sort->stack[at] = sort->stack[at - 1];
    sort->stack[at] = part;
}

/* Continues splitting the range on top, and returns what is left of the budget. */
static uint32_t split(const qp_suffixes *suffixes, qp_sort *sort, uint32_t budget) {
    qp_unsorted top = sort->stack[sort->waiting - 1];
    if (sort->next == sort->more) {
        uint32_t chosen = top.ranks.low + qp_mix(top.ranks.high) % size_of(top.ranks);
        sort->pivot = qp_suffix_symbol(suffixes, chosen, top.depth);
        sort->less = sort->next = top.ranks.low, sort->more = top.ranks.high;
    }
    uint32_t pivot = sort->pivot, less = sort->less, next = sort->next, more = sort->more;
    for (; next < more && budget; budget--) {
        uint32_t symbol = qp_suffix_symbol(suffixes, next, top.depth);
        if (symbol < pivot)
            swap(suffixes, next++, less++);
        else if (symbol > pivot)
            swap(suffixes, next, --more);
        else
            next++;
    }
    sort->less = less, sort->next = next, sort->more = more;
    if (next == more) {
        uint32_t bottom = --sort->waiting;
        push(sort, bottom, (qp_unsorted){{top.ranks.low, less}, top.depth});
        push(sort, bottom, (qp_unsorted){{less, more}, top.depth + 1});
        push(sort, bottom, (qp_unsorted){{more, top.ranks.high}, top.depth});
    }
    return budget;
}

bool qp_suffixes_sort(qp_suffixes *suffixes, qp_sort *sort, uint32_t budget) {
    const qp_suffixes own = *suffixes; /* no store can change a copy, so it stays in registers */
    for (; sort->numbered < qp_suffix_count(&own) && budget; budget--, sort->numbered++)
        place(&own, sort->numbered, sort->numbered);
    while (sort->waiting && budget)
        budget = split(&own, sort, budget);
    return !sort->waiting;
}

/* The first of `ranks` whose symbol is not below this one. */
static uint32_t first_from(const qp_suffixes *suffixes, qp_ranks ranks, uint32_t depth,
                           uint32_t symbol) {
    while (ranks.low < ranks.high) {
        uint32_t middle = (ranks.low + ranks.high) / 2;
        if (qp_suffix_symbol(suffixes, middle, depth) < symbol)
            ranks.low = middle + 1;
        else
            ranks.high = middle;
    }
    return ranks.low;
}

qp_ranks qp_suffixes_narrow(const qp_suffixes *suffixes, qp_ranks ranks, uint32_t depth,
                            uint32_t symbol) {
    /* One search finds both ends until it meets the symbol. */
    while (ranks.low < ranks.high) {
        uint32_t middle = (ranks.low + ranks.high) / 2;
        uint32_t found = qp_suffix_symbol(suffixes, middle, depth);
        if (found == symbol)
            return (qp_ranks){
                first_from(suffixes, (qp_ranks){ranks.low, middle}, depth, symbol),
                first_from(suffixes, (qp_ranks){middle + 1, ranks.high}, depth, symbol + 1)};
        if (found < symbol)
            ranks.low = middle + 1;
        else
            ranks.high = middle;
    }
    return ranks;
}
