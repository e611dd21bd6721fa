/* PyTorch's C++ functions that we stand in for. It calls them through its table of symbols, from vtables too, so a
   preloaded function of the same name takes their place. A name spells out its arguments, so one that has changed
   is never called. Some return an object through a hidden pointer, which only on x86-64 is an ordinary argument. */
#pragma once

#include "system/base.h"

#define TORCH_GROUP "_ZN4c10d16ProcessGroupGlooC1ERKN3c1013intrusive_ptrINS_5StoreENS1_6detail34intrusive_target_default_null_typeIS3_EEEEiiNS2_INS0_7OptionsENS5_ISA_EEEE"
#define TORCH_ENQUEUE "_ZN4c10d16ProcessGroupGloo7enqueueEN3c1013intrusive_ptrINS0_9AsyncWorkENS1_6detail34intrusive_target_default_null_typeIS3_EEEE"
#define TORCH_EXECUTE "_ZN4c10d16ProcessGroupGloo9AsyncWork7executeERKN3c1013intrusive_ptrIS1_NS2_6detail34intrusive_target_default_null_typeIS1_EEEE"
#define TORCH_WAIT "_ZN4c10d4Work4waitENSt6chrono8durationIlSt5ratioILl1ELl1000EEEE"
#define TORCH_WAIT_FOR_SEND "_ZN4c10d16ProcessGroupGloo8SendWork4waitENSt6chrono8durationIlSt5ratioILl1ELl1000EEEE"
#define TORCH_WAIT_FOR_RECV "_ZN4c10d16ProcessGroupGloo8RecvWork4waitENSt6chrono8durationIlSt5ratioILl1ELl1000EEEE"
#define TORCH_WAIT_FOR_GRADIENTS "_ZN4c10d7Reducer17finalize_backwardEv"
#define TORCH_STORE "_ZN4c10d11PrefixStoreC1ENSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEEN3c1013intrusive_ptrINS_5StoreENS7_6detail34intrusive_target_default_null_typeIS9_EEEE"
#define TORCH_BACKWARD "_ZN5torch8autograd6Engine7executeERKSt6vectorINS0_4EdgeESaIS3_EERKS2_IN2at6TensorESaIS9_EEbbbS7_"
#define TORCH_BEGIN_RANGE "_ZN5torch8autograd8profiler25record_function_enter_newERKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEERKSt8optionalIS7_E"
#define TORCH_END_RANGE "_ZN2at14RecordFunction3endEv"

/* Each of gloo's operations: its method, its name in calls.txt, the form and the position of the argument with this
   rank's data, and the end of its mangled name. Some methods have another name in another version of PyTorch. */
#define GLOO "_ZN4c10d16ProcessGroupGloo"
#define GLOO_OPERATIONS(X) \
    X(allreduce, all_reduce, VECTOR, 2, "9allreduceERSt6vectorIN2at6TensorESaIS3_EERKNS_16AllreduceOptionsE") \
    X(allreduce_coalesced, all_reduce, VECTOR, 2, "19allreduce_coalescedERSt6vectorIN2at6TensorESaIS3_EERKNS_25AllreduceCoalescedOptionsE") \
    X(allreduce_sparse, all_reduce, UNSIZED, 0, "16allreduce_sparseERSt6vectorIN2at6TensorESaIS3_EERKNS_16AllreduceOptionsE") \
    X(broadcast, broadcast, VECTOR, 2, "9broadcastERSt6vectorIN2at6TensorESaIS3_EERKNS_16BroadcastOptionsE") \
    X(reduce, reduce, VECTOR, 2, "6reduceERSt6vectorIN2at6TensorESaIS3_EERKNS_13ReduceOptionsE") \
    X(allgather, all_gather, VECTOR, 3, "9allgatherERSt6vectorIS1_IN2at6TensorESaIS3_EESaIS5_EERS5_RKNS_16AllgatherOptionsE") \
    X(allgather_coalesced, all_gather, VECTOR, 3, "19allgather_coalescedERSt6vectorIS1_IN2at6TensorESaIS3_EESaIS5_EERS5_RKNS_16AllgatherOptionsE") \
    X(allgather_into_tensor_coalesced, all_gather, VECTOR, 3, "31allgather_into_tensor_coalescedERSt6vectorIN2at6TensorESaIS3_EES6_RKNS_16AllgatherOptionsE") \
    X(all_gather_single_coalesced, all_gather, VECTOR, 3, "27all_gather_single_coalescedERSt6vectorIN2at6TensorESaIS3_EES6_RKNS_16AllgatherOptionsE") \
    X(_allgather_base, all_gather, TENSOR, 3, "15_allgather_baseERN2at6TensorES3_RKNS_16AllgatherOptionsE") \
    X(all_gather_single, all_gather, TENSOR, 3, "17all_gather_singleERN2at6TensorES3_RKNS_16AllgatherOptionsE") \
    X(gather, gather, VECTOR, 3, "6gatherERSt6vectorIS1_IN2at6TensorESaIS3_EESaIS5_EERS5_RKNS_13GatherOptionsE") \
    X(scatter, scatter, VECTOR, 2, "7scatterERSt6vectorIN2at6TensorESaIS3_EERS1_IS5_SaIS5_EERKNS_14ScatterOptionsE") \
    X(reduce_scatter, reduce_scatter, VECTOR, 2, "14reduce_scatterERSt6vectorIN2at6TensorESaIS3_EERS1_IS5_SaIS5_EERKNS_20ReduceScatterOptionsE") \
    X(_reduce_scatter_base, reduce_scatter, TENSOR, 2, "20_reduce_scatter_baseERN2at6TensorES3_RKNS_20ReduceScatterOptionsE") \
    X(reduce_scatter_single, reduce_scatter, TENSOR, 2, "21reduce_scatter_singleERN2at6TensorES3_RKNS_20ReduceScatterOptionsE") \
    X(reduce_scatter_tensor_coalesced, reduce_scatter, VECTOR, 2, "31reduce_scatter_tensor_coalescedERSt6vectorIN2at6TensorESaIS3_EES6_RKNS_20ReduceScatterOptionsE") \
    X(reduce_scatter_single_coalesced, reduce_scatter, VECTOR, 2, "31reduce_scatter_single_coalescedERSt6vectorIN2at6TensorESaIS3_EES6_RKNS_20ReduceScatterOptionsE") \
    X(alltoall, all_to_all, VECTOR, 3, "8alltoallERSt6vectorIN2at6TensorESaIS3_EES6_RKNS_15AllToAllOptionsE") \
    X(alltoall_base, all_to_all, TENSOR, 3, "13alltoall_baseERN2at6TensorES3_RSt6vectorIlSaIlEES7_RKNS_15AllToAllOptionsE") \
    X(all_to_all_single, all_to_all, TENSOR, 3, "17all_to_all_singleERN2at6TensorES3_RSt6vectorIlSaIlEES7_RKNS_15AllToAllOptionsE") \
    X(barrier, barrier, NOTHING, 0, "7barrierERKNS_14BarrierOptionsE") \
    X(send, send, VECTOR, 2, "4sendERSt6vectorIN2at6TensorESaIS3_EEii") \
    X(recv, recv, VECTOR, 2, "4recvERSt6vectorIN2at6TensorESaIS3_EEii")

typedef word (*torch_function)(word, ...);

torch_function find_torch(const char *symbol, torch_function *cached);
#define TORCH(symbol) ({ static torch_function cached; cached ?: find_torch(symbol, &cached); })

/* Whether a PyTorch is loaded that lacks some of these. */
bool lacks_torch_symbols(void);
