/* A pipeline file's steps as DLPack tensors, for C99 and for bindings. A feed
 * serves one replica, so a trainer opens one for each of its GPUs.
 *
 * Later releases only add to this header, and run programs that were compiled
 * against it. One thread at a time may use a feed, but any may cancel it. Steps
 * and tensors may be used and released on any thread, and may outlive their
 * feed. No function keeps a pointer to its arguments, but for the stream and a
 * mailbox's context. */

#ifndef MIRRORFEED_C_API_H_
#define MIRRORFEED_C_API_H_

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct CUstream_st;     /* What cudaStream_t points to. */
struct DLManagedTensor; /* From dlpack/dlpack.h. */
struct DLManagedTensorVersioned;

typedef struct mirrorfeed_feed mirrorfeed_feed;
typedef struct mirrorfeed_step mirrorfeed_step;

/* A function that returns an int gives 0 or an error, numbered as
 * absl::StatusCode is. These are the common ones. */
/* NOLINTNEXTLINE(performance-enum-size): C has no such choice. */
enum {
  MIRRORFEED_OK = 0,
  MIRRORFEED_CANCELLED = 1,
  MIRRORFEED_INVALID_ARGUMENT = 3,
  MIRRORFEED_DEADLINE_EXCEEDED = 4,
  MIRRORFEED_NOT_FOUND = 5,
  MIRRORFEED_RESOURCE_EXHAUSTED = 8,
  MIRRORFEED_FAILED_PRECONDITION = 9,
  MIRRORFEED_ABORTED = 10, /* As when a file has changed. */
  MIRRORFEED_DATA_LOSS = 15
};

/* The message of this thread's latest error, valid until its next; or "". */
const char* mirrorfeed_last_error(void);

/* That of the library that is running, such as "0.1.0". */
const char* mirrorfeed_version(void);

/* The trainer's own way for its ranks to exchange bytes, which makes them a
 * cluster without MPI. Each message must arrive once and whole, in any order,
 * at the mailbox of the same feed. The functions are called on any thread, but
 * on one at a time. Each returns 0 or an error, and does not wait for another
 * rank. */
typedef struct mirrorfeed_mailbox {
  void* context;
  int (*send)(void* context, int64_t rank, const void* message, size_t size);
  /* Gives a message that has come, which must stay valid until the next call
   * of any of these; or leaves `*message` null. */
  int (*receive)(void* context, const void** message, size_t* size);
  /* May be null. It is called last, once the feed, its steps and its tensors
   * have gone, or opening it has failed. */
  void (*close)(void* context);
} mirrorfeed_mailbox;

/* Zero is the default of every member but `size`. */
typedef struct mirrorfeed_options {
  /* sizeof(mirrorfeed_options), so that members can be added. */
  size_t size;

  /* Changes to the file, each "key=value" as for the command's --set. */
  const char* const* overrides;
  size_t override_count;

  /* This feed is number `rank` of `world_size`, which share each batch. By
   * default the launcher tells, and with none it is the only one.
   *
   * Ranks that are given here divide their host's GPUs, CPUs and memory by
   * LOCAL_RANK and LOCAL_WORLD_SIZE. Without LOCAL_RANK, each must name its
   * `device` if there are several GPUs. Unless both are set, each feed defaults
   * to all the CPUs and a whole memory budget of its own, so override
   * "options.threads" and "options.memory_budget". */
  int64_t rank;
  int64_t world_size;

  /* "host", or such as "cuda:1". By default the file's. */
  const char* device;
  /* Where the trainer's kernels run; null is CUDA's default stream. It must be
   * of that device, and outlive the tensors. Not used on the host. */
  struct CUstream_st* stream;

  /* Where to begin: what mirrorfeed_feed_save gave, in any process. */
  const void* position;
  size_t position_size;

  /* With one, the ranks agree on seeds and steps, and all must open the feed
   * together. */
  const mirrorfeed_mailbox* mailbox;

  /* For a model that spans ranks: those of one replica get the same rows, and
   * context ranks their own part of each. The order is as Megatron's, such as
   * "tp-cp-dp-pp". By default they are the file's. */
  int64_t tensor_parallel;
  int64_t context_parallel;
  int64_t pipeline_parallel;
  const char* rank_order;
} mirrorfeed_options;

/* Loads the file and starts to prefetch. `options` may be null. After an error
 * `*feed` is null. */
int mirrorfeed_feed_open(const char* path, const mirrorfeed_options* options,
                         mirrorfeed_feed** feed);
/* Takes null too. */
void mirrorfeed_feed_close(mirrorfeed_feed* feed);

/* What may not be meant in the pipeline, for the trainer to log: sentence
 * number `index`, from 0, or null after the last. It is valid until the feed is
 * closed. */
const char* mirrorfeed_feed_warning(const mirrorfeed_feed* feed, size_t index);

/* The name of field number `index`, from 0, or null after the last. The offsets
 * of ragged fields are among them, as is any "cu_seqlens". It is valid until
 * the feed is closed. */
const char* mirrorfeed_feed_field(const mirrorfeed_feed* feed, size_t index);

/* This feed's place on the axis "dp", "tp", "cp" or "pp": among the data,
 * tensor, context or pipeline ranks. */
int mirrorfeed_feed_parallel_rank(const mirrorfeed_feed* feed, const char* axis,
                                  int64_t* rank, int64_t* size);

/* Waits for the next step. `*step` is null after an error, and at the end of an
 * epoch; the call after that begins the next epoch. */
int mirrorfeed_feed_next(mirrorfeed_feed* feed, mirrorfeed_step** step);
/* The same, but after so many seconds it gives MIRRORFEED_DEADLINE_EXCEEDED,
 * whose message names the stages at work. No step is lost by that. */
int mirrorfeed_feed_next_within(mirrorfeed_feed* feed, double seconds,
                                mirrorfeed_step** step);

/* Makes those two give MIRRORFEED_CANCELLED, now and from now on. Any thread
 * may call it, until the feed is closed. Takes null too. */
void mirrorfeed_feed_cancel(mirrorfeed_feed* feed);

/* Leaves out the next `steps` steps, or the rest of the epoch if that is less,
 * without reading them. In a cluster, all ranks must call this. */
int mirrorfeed_feed_skip(mirrorfeed_feed* feed, int64_t steps);

/* If the file's source is a blend: how many elements it has given of pipeline
 * number `index`, from 0, since the run began. It is -1 after the last, and may
 * be before the first step and after a skip. */
int64_t mirrorfeed_feed_taken(const mirrorfeed_feed* feed, size_t index);

/* The place after the last step given, whatever has been prefetched. The feed
 * keeps the bytes until it is saved again or closed. In a cluster, all ranks
 * must call this after the same step. */
int mirrorfeed_feed_save(mirrorfeed_feed* feed, const void** position,
                         size_t* position_size);

/* `step` must not be null. The index starts from 0 in each epoch. */
int64_t mirrorfeed_step_epoch(const mirrorfeed_step* step);
int64_t mirrorfeed_step_index(const mirrorfeed_step* step);
/* The real rows of this rank, and what to divide a sum over all ranks by. The
 * second is -1, with a last error, where ranks have rows of their own and no
 * cluster: under auto_shard FILE, HINT or OFF. */
int64_t mirrorfeed_step_rows(const mirrorfeed_step* step);
int64_t mirrorfeed_step_global_rows(const mirrorfeed_step* step);

/* These wait for no device. Each is -1, with a last error, unless the file has
 * its setting.
 *
 * With strategy.loss_tokens: those of this rank, and those of the whole step,
 * to divide a summed loss by. The second is known where the global rows are. */
int64_t mirrorfeed_step_loss_tokens(const mirrorfeed_step* step);
int64_t mirrorfeed_step_global_loss_tokens(const mirrorfeed_step* step);
/* With strategy.cu_seqlens: the longest sequence of the tensor "cu_seqlens". */
int64_t mirrorfeed_step_max_seqlen(const mirrorfeed_step* step);

/* Exports a field, which may be written, and kept for any time. It is a copy
 * only if the trainer keeps many steps. Call the tensor's deleter once the
 * kernels that use it have been queued on the stream; its values stay until
 * they are done. After an error `*tensor` is null. Neither export nor delete
 * while the stream is being captured into a CUDA graph. */
int mirrorfeed_step_tensor(const mirrorfeed_step* step, const char* field,
                           struct DLManagedTensor** tensor);

/* The same for DLPack 1. */
int mirrorfeed_step_versioned_tensor(const mirrorfeed_step* step,
                                     const char* field,
                                     struct DLManagedTensorVersioned** tensor);

/* Takes null too. The feed gets this step's buffers back when its tensors have
 * been deleted as well. */
void mirrorfeed_step_release(mirrorfeed_step* step);

#ifdef __cplusplus
} /* extern "C" */
#endif

#endif /* MIRRORFEED_C_API_H_ */
