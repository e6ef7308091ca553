<!-- A simulated two-wheeled robot, in a furnished room three metres square. sim_rover.py lays the tape. -->
<mujoco model="simulated rover">
  <option timestep="0.005" integrator="implicitfast"/>
  <visual>
    <global offwidth="160" offheight="120"/>
    <quality offsamples="0" numslices="16" numstacks="10" numquads="1"/>
    <headlight ambient=".35 .35 .35" diffuse=".15 .15 .15" specular="0 0 0"/>
    <map znear="0.005"/>
  </visual>
  <asset>
    <texture name="tiles" type="2d" builtin="checker" width="128" height="128"
             rgb1=".36 .29 .22" rgb2=".44 .36 .27" mark="random" random=".05" markrgb=".25 .2 .15"/>
    <material name="floor" texture="tiles" texrepeat="4 4" specular="0"/>
  </asset>
  <default>
    <default class="furnishing"><geom type="box" contype="0" conaffinity="0"/></default>
    <default class="wheel">
      <joint axis="0 1 0" armature="0.001"/>
      <geom type="sphere" size=".035" mass=".05" friction="1.2" rgba=".1 .1 .1 1"/>
    </default>
  </default>
  <worldbody>
    <light name="lamp" directional="true" dir="0 0 -1" specular="0 0 0" castshadow="false"/>
    <geom name="floor" type="plane" size="1.6 1.6 1" material="floor" friction="0"/>

    <!-- Walls. They are slippery, so that a robot that meets one can turn away. -->
    <geom type="box" pos="1.55 0 1" size=".05 1.6 1" rgba=".45 .5 .55 1" priority="1" condim="1"/>
    <geom type="box" pos="-1.55 0 1" size=".05 1.6 1" rgba=".5 .45 .4 1" priority="1" condim="1"/>
    <geom type="box" pos="0 1.55 1" size="1.6 .05 1" rgba=".4 .5 .4 1" priority="1" condim="1"/>
    <geom type="box" pos="0 -1.55 1" size="1.6 .05 1" rgba=".55 .5 .45 1" priority="1" condim="1"/>
    <geom type="box" pos="0 0 2.05" size="1.6 1.6 .05" rgba=".7 .7 .7 1"/>

    <!-- A door, a window, a cupboard and pictures. -->
    <geom class="furnishing" pos="1.5 .6 .8" size=".01 .35 .8" rgba=".3 .18 .1 1"/>
    <geom class="furnishing" pos="1.5 -.7 .7" size=".01 .25 .18" rgba=".7 .3 .2 1"/>
    <geom class="furnishing" pos="-1.5 0 1" size=".01 .5 .3" rgba=".65 .75 .9 1"/>
    <geom class="furnishing" pos="-1.5 -1 .3" size=".01 .3 .3" rgba=".15 .2 .35 1"/>
    <geom class="furnishing" pos="-.5 1.5 .35" size=".5 .01 .35" rgba=".25 .2 .2 1"/>
    <geom class="furnishing" pos=".8 1.5 .8" size=".2 .01 .25" rgba=".7 .65 .3 1"/>
    <geom class="furnishing" pos=".3 -1.5 .2" size=".45 .01 .12" rgba=".6 .6 .6 1"/>
    <geom class="furnishing" pos="-.7 -1.5 .75" size=".2 .01 .2" rgba=".2 .35 .3 1"/>

    <body name="rover" pos="0 0 .035">
      <freejoint name="rover"/>
      <geom type="cylinder" pos="-.01 0 .02" size=".1 .02" mass=".6" rgba=".2 .3 .8 1"/>
      <geom type="sphere" pos="-.08 0 -.02" size=".015" priority="1" condim="1"/>
      <geom type="sphere" pos=".07 0 -.019" size=".015" priority="1" condim="1"/>
      <camera name="eye" pos=".04 0 .1" xyaxes="0 -1 0 .5 0 .87" fovy="70"/>
      <body pos="0 .065 0" childclass="wheel"><joint name="left"/><geom/></body>
      <body pos="0 -.065 0" childclass="wheel"><joint name="right"/><geom/></body>
    </body>
  </worldbody>
  <actuator>
    <velocity joint="left" kv=".05" forcerange="-.15 .15"/>
    <velocity joint="right" kv=".05" forcerange="-.15 .15"/>
  </actuator>
</mujoco>
