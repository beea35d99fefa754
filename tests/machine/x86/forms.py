"""Every modelled x86 instruction, in forms that the host can run. `[a,b]` stands for each alternative.

M is an aligned operand in memory, and INDICES a constant one.
"""

import re
from itertools import product

CONDITIONS = "[o,no,b,ae,e,ne,be,a,s,ns,p,np,l,ge,le,g,c,nbe]"

GENERAL = f"""
[mov,add,sub,and,or,xor,cmp,test,adc,sbb,xchg][b %cl|%al,b %ch|%ah,w %cx|%ax,l %ecx|%eax,q %rcx|%rax, %eax|%eax]
[mov,add,sub,and,or,xor,cmp,test,adc,sbb][b $-3|M,l $77|%eax,q $-77|%rax,l %ecx|M,q M|%rax]
movabsq $-81985529216486895|%rax
mov[s,z][bw %cl|%ax,bl %ch|%eax,bq M|%rax,wl %cx|%eax,wq M|%rax,x %cl|%eax]
movslq [%ecx,M]|%rax
[cbtw,cwtl,cltq,cltd,cqto,nop,nopl (%rax),pause,endbr64,prefetcht0 (%rax)]
lea[l,] [8(%rax|%rcx|4),-1(%rcx),7(|%rcx|8)]|%eax
leaq (%rax|%rcx)|%rdx
[not,neg,inc,dec][b %al,w M,l %eax,q %rax]
andn[l %ecx|%edx|%eax,q M|%rdx|%rax]
imul[w %cx|%ax,l %ecx|%eax,q M|%rax,l $-9|%ecx|%eax,q $16|%rax]
[imul,mul][w %cx,l %ecx,q M]
orl $1|%ecx;andl $-3|%ecx;[cltd;idivl %ecx,xorl %edx|%edx;divl %ecx]
orq $1|%rcx;andq $-3|%rcx;[cqto;idivq %rcx,xorl %edx|%edx;divq %rcx]
[shl,sal,shr,sar,rol,ror][b $3|%al,l $0|%eax,l %cl|%eax,q $37|M]
[shl,sar,ror][b $9|%al,b %cl|%al,w %cl|%ax,l %eax,l $37|%eax,q %cl|%rax]
[shl,shr,sar]x[l %ecx|%edx|%eax,q %rcx|M|%rax]
rorx[l $5|%ecx|%eax,q $45|M|%rax]
bt[,c,r,s][l $35|%eax,q $63|M,q %rcx|%rax,w %cx|%ax]
movl $[7,63,300]|%ecx;bzhi[l %ecx|%edx|%eax,q %rcx|M|%rax]
bswap[l %eax,q %rax]
[popcnt,lzcnt,tzcnt][w %cx|%ax,l %ecx|%eax,q M|%rax]
pushq [%rcx,$-5,M];popq %rax
pushq %rbp;movq %rsp|%rbp;andq $-64|%rsp;subq $64|%rsp;movl %ecx|6(%rsp);movl 6(%rsp)|%eax;leave;cmpl %ecx|%edx
cmov{CONDITIONS}[l %ecx|%eax]
cmov[l,le,b][ %cx|%ax,q M|%rax]
j{CONDITIONS} .L#;movl %ecx|%eax;.L#:
[add,sub,test]l %ecx|%eax;jo .L#;cmpl %edx|%eax;.L#:
"""

MOVES = """
[,v]mov[aps,apd,ups,upd,dqa,dqu] [%xmm1|%xmm0,M|%xmm0,%xmm1|M]
[,v]movntp[s,d] %xmm1|M
vmov[apd,ups] [%ymm1|%ymm0,M|%ymm0,%ymm1|M]
[,v]movs[s,d] [M|%xmm0,%xmm1|M]
[movs,vmovs][s,d] ?%xmm1|%xmm0
[,v]mov[d %ecx|%xmm0,d %rcx|%xmm0,d %xmm1|%eax,d %xmm1|%rax,d M|%xmm0,q %xmm1|%xmm0,q %xmm1|M,q %xmm1|%rax]
[mov,vmov][lps,hpd] ?M|%xmm0
[,v]mov[lpd,hps] %xmm1|M
[mov,vmov][hl,lh]ps ?%xmm1|%xmm0
vmovaps %ymm1|%ymm0;vzero[upper,all]
[,v][andps,andnpd,orps,xorpd,pand,pandn,por,pxor] ?[%xmm1,M]|%xmm0
[,v][andpd,andnps,orpd,xorps] ?%xmm1|%xmm0
[,v][blendps,blendpd,pblendw,shufps,shufpd,insertps,palignr] $[6,153]|?[%xmm1,M]|%xmm0
v[blendps,pblendd,pblendw,shufps,shufpd,palignr,perm2f128,perm2i128] $[19,137]|%ymm2|%ymm1|%ymm0
[blendvps,blendvpd,pblendvb] [%xmm0|,]%xmm2|%xmm1
v[blendvps,blendvpd,pblendvb] %ymm3|%ymm2|%ymm1|%ymm0
[movmskps %xmm1,movmskpd %xmm1,pmovmskb %xmm1,vmovmskps %ymm1,vmovmskpd %ymm1,vpmovmskb %ymm1]|%eax
vtestp[s,d] %ymm1|%ymm[0,1]
v[broadcastss,broadcastsd,pbroadcastb,pbroadcastw,pbroadcastd,pbroadcastq] [M,%xmm1]|%ymm0
vbroadcast[f,i]128 M|%ymm0
[,v]mov[sl,sh,d]dup [%xmm1,M]|%xmm0
vmovddup %ymm1|%ymm0
[pshufd,pshuflw,pshufhw] $27|%xmm1|%xmm0
v[pshufd,pshuflw,pshufhw,permilps,permilpd,permpd,permq] $[30,201]|%ymm1|%ymm0
v[permilps,permilpd,pshufb] INDICES|%ymm1|%ymm0
vmovups INDICES|%ymm2;v[permps,permd] %ymm1|%ymm2|%ymm0
[,v]unpck[l,h]p[s,d] ?%xmm1|%xmm0
[,v]punpck[l,h][bw,wd,dq,qdq] ?%xmm1|%xmm0
pshufb INDICES|%xmm0
vunpck[lpd,hps] %ymm2|%ymm1|%ymm0
[,v]pinsr[b $9|?%ecx,w $9|?%ecx,d $3|?M,q $1|?%rcx]|%xmm0
[,v][pextrb,pextrw,pextrd,extractps] $5|%xmm1|[%eax,M]
[,v]pextrq $1|%xmm1|%rax
vinsert[f,i]128 $1|%xmm2|%ymm1|%ymm0
vextract[f,i]128 $1|%ymm1|[%xmm0,M]
[,v]p[add,sub,cmpeq,cmpgt][b,w,d,q] ?%xmm1|%xmm0
[,v]p[addd,subq,mullw,mulld,cmpeqb,cmpgtw] ?%xmm[1,0]|%xmm0
ps[llw,lld,llq,rlw,rld,rlq,lldq,rldq,raw,rad] $[3,40]|%xmm0
vps[llw,lld,llq,rlw,rld,rlq,lldq,rldq,raw,rad] $5|%ymm1|%ymm0
[,v]pmov[s,z]x[bw,bq,wd,dq] [%xmm1,M]|%xmm0
[,v]pmov[s,z]x[bd,wq] %xmm1|%xmm0
[,v][u,]comis[s,d] [%xmm1,%xmm0]|%xmm0
[,v]cmp[eq,lt,le,unord,neq,nlt,nle,ord][ss,pd] ?%xmm1|%xmm0
vcmp[eq_uq,nge,ngt,false,neq_oq,ge,gt,true,lt_oq,eq_us,neq_us,nle_uq,ord_s]ps %xmm2|%xmm1|%xmm0
[,v]cmp[s,p][s,d] $5|?%xmm1|%xmm0
vcmpps $[3,11,12,29]|%xmm2|%xmm1|%xmm0
[,v][min,max][ss,sd,ps,pd] ?%xmm1|%xmm0
[,v]cvt[,t]s[s,d]2si [%xmm1|%eax,M|%rax]
[,v]cvt[,t]p[s,d]2dq %xmm1|%xmm0
vcvttpd2dq[ %ymm1,x M,y M]|%xmm0
"""

ARITHMETIC = """
[,v][add,sub,mul,div][ss,sd,ps,pd] ?%xmm1|%xmm0
v[add,div][ps,pd] M|%ymm1|%ymm0
[,v][addsub,hadd,hsub]p[s,d] ?%xmm1|%xmm0
vhaddps %ymm2|%ymm1|%ymm0
[,v]sqrt[ss ?,sd ?,ps ,pd ]%xmm1|%xmm0
[,v]round[ss $8|?,sd $9|?,ps $10|,pd $11|,ps $12|]%xmm1|%xmm0
vf[,n]m[add,sub][132,213,231][ss,sd,ps,pd] %xmm2|%xmm1|%xmm0
vfm[addsub,subadd][132,213,231]p[s,d] M|%ymm1|%ymm0
[,v]cvt[ss2sd ?,sd2ss ?,ps2pd ,pd2ps ,dq2ps ,dq2pd ][%xmm1,M@]|%xmm0
vcvt[ps2pd %xmm1|%ymm0,pd2ps %ymm1|%xmm0,pd2psx M|%xmm0,pd2psy M|%xmm0,ph2ps %xmm1|%ymm0,ph2ps M|%xmm0]
vcvtps2ph $[0,1,2,3,4]|[%xmm1|%xmm0,%ymm1|M]
[,v]cvtsi2s[s,d][ ?%ecx, ?%rcx,l ?M,q ?M]|%xmm0
"""

WIDE_MOVES = """
vmov[aps,upd,dqa32,dqa64,dqu8,dqu32,dqu64] %zmm1|%zmm0[,{%k1},{%k1}{z}]
vmov[ups,upd,dqu16] [M|%ymm0{%k1},M|%ymm0{%k1}{z},%ymm1|M{%k1}]
vmovs[s,d] [%xmm2|%xmm1|%xmm0{%k1},M|%xmm0{%k1}{z},%xmm1|M{%k1}]
vp[and,andn,or,xor,blendm][d,q] %xmm2|%xmm1|%xmm0{%k1}
v[andps,blendmps,blendmpd,pblendmw,paddd,pmullq] %zmm2|%zmm1|%zmm0{%k1}
vxorps M{1to8}|%ymm1|%ymm0
vpternlog[d,q] $[202,228,255,150]|%xmm2|%xmm1|%xmm0
kmov[b,w,d] [%ecx|%k1,%k1|%eax,M|%k1]
kmovq %k1|%k2
k[and,andn,or,xor,xnor][b,w,d,q] %k2|%k1|%k1
knot[b,w,d,q] %k2|%k1
kshift[l,r][b,w,d,q] $3|%k2|%k1
kortest[b,w,d,q] %k2|%k1
vpmov[b,w,d,q]2m %ymm1|%k1
vpmovm2[b,w,d,q] %k1|%ymm0
v[cmpltps,cmpnlepd,pcmpeqd,pcmpgtq] %zmm2|%zmm1|%k2[,{%k1}]
vcmpltss %xmm2|%xmm1|%k2
vbroadcast[f,i][32x2,32x4,32x8,64x2,64x4] M|%zmm0[,{%k1}]
vpbroadcast[d %ecx,q %rcx]|%zmm0{%k1}
vshuf[f64x2,i32x4] $27|%zmm2|%zmm1|%zmm0{%k1}
v[shuff32x4,shufi64x2,alignd,alignq] $[27,178]|[%zmm2|%zmm1|%zmm0,%ymm2|%ymm1|%ymm0{%k1}]
vmovups INDICES|%zmm0;vpermi2[ps,pd,w,d,q] %zmm2|%zmm1|%zmm0
vmovups INDICES|%zmm1;vperm[t2ps,t2pd,t2w,t2d,t2q,pd,w] %zmm2|%zmm1|%zmm0
vinsert[f,i][32x4 $2|%xmm2,64x2 $3|%xmm2,32x8 $1|%ymm2,64x4 $1|%ymm2]|%zmm1|%zmm0[,{%k1}]
vextract[f,i][32x4 $3|%zmm1|%xmm0,64x2 $2|%zmm1|%xmm0,32x8 $1|%zmm1|%ymm0,64x4 $1|%zmm1|%ymm0][,{%k1}]
vpsraq $9|%zmm1|%zmm0
vcvt[,t]s[s,d]2usi %xmm1|%[eax,rax]
vcvt[,t]p[s,d]2[u,]qq %xmm1|%xmm0
vcvt[,t]p[s,d]2udq %xmm1|%xmm0
vcvtsd2si {r[d,u,z]-sae}|%xmm1|%eax
"""

WIDE_ARITHMETIC = """
v[addps,fmadd231pd] [%zmm2,M{1to@}]|%zmm1|%zmm0[{%k1},{%k1}{z}]
v[mulss,fnmsub132sd,sqrtss] [,{rz-sae}|,{ru-sae}|,{rd-sae}|]%xmm2|%xmm1|%xmm0{%k1}
vrndscale[ss $9|%xmm2|,sd $11|%xmm2|,ps $8|,pd $10|]%xmm1|%xmm0
vcvtusi2s[s,d] %[ecx,rcx]|%xmm1|%xmm0
vcvt[udq2ps,udq2pd,qq2ps,qq2pd,uqq2ps,uqq2pd] %xmm1|%xmm0
vcvtpd2ps [%zmm1,M,M{1to8}]|%ymm0
"""


def expanded(table):
    """`|` is a comma, `;` separates instructions, and `?` is the extra source of a VEX form."""
    for row in table.strip().splitlines():
        pieces = re.split(r"\[([^]]*)\]", row)
        for choice in product(*(piece.split(",") if index % 2 else [piece] for index, piece in enumerate(pieces))):
            form = "".join(choice)
            if "M@" in form and form.startswith("vcvtpd2ps"):
                continue  # Needs a suffix.
            form = re.sub(r"\?([^|]*)", r"\1|%xmm2" if form[0] == "v" else r"\1", form.replace("M@", "M"))
            yield form.replace("1to@", "1to16" if "ps " in form else "1to8").replace("|", ", ")
