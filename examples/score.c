/* score SOURCE TRANSLATION [MODEL]: prints the pair's main number, and then its whole record. */

#include <stdio.h>

#include "mtqe.h"

int main(int argc, char **argv) {
    if (argc < 3) {
        fputs("usage: score SOURCE TRANSLATION [MODEL]\n", stderr);
        return 2;
    }
    MtqeOptions options = {.model = argv[3], .all_outputs = true};
    MtqePair pair = {.source = argv[1], .translation = argv[2]};
    float score;
    char *records = NULL;

    MtqeScorer *scorer = mtqe_open(&options);
    bool is_done = scorer && mtqe_score(scorer, &pair, 1, &score) && (records = mtqe_estimate(scorer, &pair, 1));
    if (is_done) {
        printf("%.6f\n%s\n", score, records);
    } else {
        fprintf(stderr, "%s\n", mtqe_last_error());
    }
    mtqe_free_text(records);
    mtqe_close(scorer);
    return !is_done;
}
