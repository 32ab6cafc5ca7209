#!/usr/bin/env bash
# Makes the short runs of docs/training/tasks.md, and prints their results. It takes over an hour on two cores, and is
# resumable. Run it from the repository's root, after `scripts/fetch-mlqe-pe.sh data/mlqe-pe`.
#
#     benches/accuracy/wmt21.sh [da] [multitask] [dropout] [augment] [post-edit] [amt] [ffn] [textcnn] [bilstm] [rcnn] [vote]
set -euo pipefail

MTQE=${MTQE:-mtqe}
THREADS=${THREADS:-$(nproc)}
DA=data/mlqe-pe/direct-assessments
PE=data/mlqe-pe/post-editing
CRITICAL=data/mlqe-pe/catastrophic_errors/ende_majority
RO_TRAIN=$DA/train/ro-en-train/train.roen.df.short.tsv
RO_DEV=$DA/dev/ro-en-dev/dev.roen.df.short.tsv
RO_TEST=$DA/test/ro-en/test20.roen.df.short.tsv
ET_TEST=$DA/test/et-en/test20.eten.df.short.tsv
DE_TRAIN=$PE/train/en-de-train/train
DE_DEV=$PE/dev/en-de-dev/dev
mkdir -p runs

train() {
    "$MTQE" train recipes/short/upper-half.toml --out "runs/$1" --resume --set "threads=$THREADS" "${@:2}"
}

# evaluate_model NAME GOLD_FILES SCORE_ARGUMENT...
evaluate_model() {
    local predictions=runs/$1.jsonl gold
    [[ -f $predictions ]] || "$MTQE" score --threads "$THREADS" -o "$predictions" "${@:3}"
    echo "== $1"
    for gold in $2; do "$MTQE" eval -p "$predictions" -g "$gold"; done
}

evaluate_tags() {
    evaluate_model "$1" "$DE_DEV.hter $DE_DEV.tags $DE_DEV.source_tags" --model "runs/$1" \
        -s "$DE_DEV.src" -t "$DE_DEV.mt" --pretokenized "${@:2}"
}

translate() {
    [[ -f $2 ]] || { python examples/translate.py German --dtype bfloat16 <"$1" >"$2.partial" && mv "$2.partial" "$2"; }
}

(($#)) || set -- da multitask dropout augment post-edit amt ffn textcnn bilstm rcnn vote
for run; do
    case $run in
    da)
        train da --train "$RO_TRAIN" --dev "$RO_DEV"
        evaluate_model da "$RO_TEST" --model runs/da "$RO_TEST"
        ;;
    multitask)
        # Half of each batch is post-edits, so that a step has as many scores as above.
        train multitask --train "$RO_TRAIN" "$PE/train/ro-en-train" --dev "$RO_DEV" \
            --set multitask=true --set batch_size=32
        evaluate_model multitask "$RO_TEST" --model runs/multitask "$RO_TEST"
        ;;
    dropout)
        evaluate_model dropout "$RO_TEST" --model runs/multitask "$RO_TEST" --mc-dropout 50
        ;;
    augment)
        evaluate_model zero-shot "$ET_TEST" --model runs/da "$ET_TEST"
        text=data/mlqe-pe/test21/et-en-test21/test21
        [[ -f runs/et-en.tsv ]] || "$MTQE" augment --threads "$THREADS" --model runs/da \
            -s "$text.src" -t "$text.mt" --mix "$RO_TRAIN" -o runs/et-en.tsv
        train augment --encoder runs/da --train runs/et-en.tsv --set learning_rate=2e-5 --set head_learning_rate=2e-5
        evaluate_model augment "$ET_TEST" --model runs/augment "$ET_TEST"
        ;;
    post-edit)
        train post-edit --task post-edit --train "$DE_TRAIN" --dev "$DE_DEV"
        evaluate_tags post-edit
        ;;
    amt)
        translate "$DE_TRAIN.src" runs/train.amt
        translate "$DE_DEV.src" runs/dev.amt
        train amt --task post-edit --train "$DE_TRAIN" --dev "$DE_DEV" --amt runs/train.amt --dev-amt runs/dev.amt
        evaluate_tags amt --amt runs/dev.amt
        ;;
    ffn | textcnn | bilstm | rcnn)
        train "$run" --task critical --train "${CRITICAL}_train.tsv" --dev "${CRITICAL}_dev.tsv" \
            --set "estimator=$run" --set estimator_size=128 --set err_weight=4 --set weight_decay=1e-5
        evaluate_model "$run" "${CRITICAL}_dev.tsv" --model "runs/$run" "${CRITICAL}_dev.tsv"
        ;;
    vote)
        printf 'combine = "vote"\nmodels = ["ffn", "textcnn", "bilstm", "rcnn"]\n' >runs/vote.toml
        evaluate_model vote "${CRITICAL}_dev.tsv" --model runs/vote.toml "${CRITICAL}_dev.tsv"
        ;;
    *)
        echo "unknown run: $run" >&2
        exit 2
        ;;
    esac
done
